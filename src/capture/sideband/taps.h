/* The perf events of a recording, and the rings that they write to. */
#pragma once

#include "base/map.h"
#include "capture/part.h"
#include "capture/sideband/counters.h"
#include "capture/sideband/ring.h"
#include "symbols/unwind/machine.h"

enum tap_role {
	TAP_TASKS,    /* mappings, forks and names */
	TAP_STACK,    /* a stack at a tracepoint */
	TAP_SAMPLE,   /* a stack by a timer or counter */
	TAP_IDENTITY, /* a tracepoint that shows ftrace's id for the running thread */
	TAP_NEW_TASK, /* one that shows it for a thread just made */
};

/* One kind of event. It is opened once for each CPU, and for each thread that exists. */
struct tap {
	enum tap_role role;
	struct perf_event_attr attr;
	bool counts_time;
	bool comes_twice; /* the kernel also gives it to the task that it is about */
};

struct tap_event {
	int fd;
	struct ring *ring;
	bool waits_for_exec;
};

/* Start one with `targets`, `cpus`, `clock` and `machine`. */
struct taps {
	const struct part_targets *targets; /* needed only while adding */
	const struct ids *cpus;             /* where to take stacks; empty for all */
	clockid_t clock;
	const struct machine *machine; /* NULL to copy no stacks */
	/* Two for each CPU, so that a flood of stacks cannot push out a mapping. */
	ARRAY(struct ring) rings;
	struct ids threads; /* of the processes of -P */
	ARRAY(struct tap *) kinds;
	ARRAY(struct tap_event) events;
	struct map by_id; /* perf's id of an event to its tap */
};

/* Makes the rings, and follows tasks. `ring_size` may be 0. */
int taps_open(struct taps *taps, uint64_t ring_size, struct error *err);
/* When one of these fails, it leaves the rest as it was. */
int taps_add_stacks(struct taps *taps, const struct stack_request *requests, size_t count,
		    struct error *err);
int taps_add_samples(struct taps *taps, const struct counter *counter, uint64_t hz,
		     const struct warnings *warnings, struct error *err);
int taps_add_tracepoint(struct taps *taps, enum tap_role role, uint32_t id, struct error *err);

/* Turns on those that follow tasks, or those that take stacks. */
void taps_enable(struct taps *taps, bool tasks);
void taps_disable(struct taps *taps);
/* The time on the records' clock. */
uint64_t taps_now(const struct taps *taps);
/* The records that a ring had no room for, by the kernel's counters; 0 if it keeps none. */
uint64_t taps_lost(const struct taps *taps, const struct ring *ring);
void taps_close(struct taps *taps);

static inline bool ring_holds_tasks(const struct taps *taps, const struct ring *ring)
{
	return (ring - taps->rings.items) % 2 == 0;
}
