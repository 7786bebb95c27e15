/* The part of a trace that a command is asked about. */
#pragma once

#include "filter/filter.h"
#include "stream/tasks.h"

struct moment {
	bool is_set;
	bool is_relative; /* to the start of the trace */
	uint64_t ns;
	uint64_t slack; /* a time copied from the listing was rounded to the microsecond */
};

/* As asked on the command line. A zeroed one selects all. */
struct selection {
	struct strings events, filters, comms;
	struct ids pids, tgids, cpus;
	struct moment from, to;
	bool excluding;            /* -v was seen */
	struct strings exclusions; /* the filters after it */
	struct strings left_out;   /* and the events */
	uint8_t hidden_contexts;   /* bits of common_flags */
};

/* A TIME: seconds as in the listing, or "+DURATION". */
int moment_parse(struct moment *moment, const char *text, struct error *err);
/* On the clock of a trace that starts at `start`. */
uint64_t moment_time(const struct moment *moment, uint64_t start, bool is_nanoseconds);
/* Whether it tells events apart by their kind, fields or context. */
bool selection_picks_records(const struct selection *selection);
bool selection_is_all(const struct selection *selection);
void selection_free(struct selection *selection);

struct filters {
	struct filter **items;
	size_t count;
	size_t capacity;
};

/* A selection bound to one trace. */
struct selector {
	const struct selection *asked;
	bool *kinds; /* by event id; NULL for all */
	struct filters filters, exclusions;
	bool by_task;
	uint64_t from, to; /* inclusive */
};

int selector_init(struct selector *selector, const struct selection *asked, struct meta *meta,
		  struct error *err);
/* Fixes the window, once the trace's start is known. */
void selector_set_start(struct selector *selector, uint64_t start, bool is_nanoseconds);
void selector_free(struct selector *selector);

bool selection_names_task(const struct selection *asked, const struct ktr_task *task);

static inline bool selects_task(const struct selector *selector, const struct ktr_task *task)
{
	return !selector->by_task || selection_names_task(selector->asked, task);
}

static inline bool selects_cpu(const struct selector *selector, uint32_t cpu)
{
	return !selector->asked->cpus.count || ids_contain(&selector->asked->cpus, cpu);
}

/* By kind, filter and context alone. */
bool selects_record(const struct selector *selector, const struct item *item);
/* By everything. A loss is selected if its CPU is, and its hole touches the window. */
bool selects_item(const struct selector *selector, const struct item *item);
