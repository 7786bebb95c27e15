/* From a plan to a kernel that is ready to trace, and back. For the files of this layer. */
#pragma once

#include "capture/members/members.h"
#include "capture/overhead/costs.h"
#include "capture/pauses/mirrors.h"
#include "capture/ring/collector.h"
#include "capture/setup/event_set.h"
#include "capture/setup/targets.h"
#include "capture/setup/tracer.h"

#define MAX_INSTANCES 5
#define MAX_PARTS 6
/* Ends the name of the instance for copies of markers. */
#define MARKERS_SUFFIX "_markers"
/* For an instance that is expected to stay empty. */
#define IDLE_BUFFER_SIZE (64 << 10)

enum setup_purpose {
	SETUP_TO_RECORD,
	SETUP_TO_LEAVE, /* ktr will exit, and the kernel go on tracing */
	SETUP_TO_SUM,   /* the caller adds triggers: no event is turned on, and none is read */
};

struct joined_part {
	const struct part *part;
	void *state;
};

/* Start one with its first four members. It must not move. */
struct setup {
	const struct plan *plan;
	enum setup_purpose purpose;
	const struct warnings *warnings;
	bool is_dry;

	struct tracedir *top;
	struct journal *journal;
	struct event_set chosen;
	struct tracer tracer;
	struct targets targets;
	struct members *members;
	struct costs costs;
	struct workload workload;
	struct collector collector;
	uint64_t buffer_size;

	struct instance own;        /* always made */
	struct instance unfiltered; /* for machine-wide events, beside a pid filter */
	struct instance borrowed;   /* for a tracer or markers that no instance can have */
	struct instance markers;    /* for copies of markers, and nothing that could turn it off */
	struct instance worst_case; /* for a latency tracer, which empties its buffer as it likes */
	struct instance snapshot;   /* see snapshots.h */
	struct instance *tracer_instance;
	/* Those in use. The first `buffer_count` are the trace's buffers, in order. */
	struct instance *instances[MAX_INSTANCES];
	size_t instance_count, buffer_count;
	struct mirror mirrors[MAX_MIRRORS];
	size_t mirror_count;

	struct part_context context;
	struct joined_part parts[MAX_PARTS];
	size_t part_count;
};

/* Steps of setup_build(), which add to the collector's news. */
int setup_describe(struct setup *setup, struct error *err);
int setup_load_formats(struct setup *setup, struct error *err);
void setup_load_trigger_formats(struct setup *setup);

/* All but turning tracing on. In a dry run it changes nothing. */
int setup_build(struct setup *setup, struct error *err);
/* The instance of buffer 0; NULL for a profile without tracefs. */
const struct tracedir *setup_main_dir(const struct setup *setup);
int setup_turn_on(struct setup *setup, struct error *err);
int setup_let_command_go(struct setup *setup, struct error *err);
/* Both. */
int setup_go(struct setup *setup, struct error *err);
int setup_halt(struct setup *setup, struct error *err);
/* Ends the parts and the readers, after which nothing touches the sink. */
void setup_release(struct setup *setup);
/* Also undoes the journal, unless the caller has taken it. */
void setup_free(struct setup *setup);
