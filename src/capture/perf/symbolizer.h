/*
 * Has the places that stacks have shown named, in rounds. That can wait, so a thread of its own
 * leads a parser that runs at idle priority, until a round is overdue.
 */
#pragma once

#include "capture/part.h"
#include "capture/perf/naming.h"

/* A zeroed one works too, on the caller's thread. */
struct symbolizer {
	bool wants_variables; /* as in struct namer */
	const struct part_context *context;
	uint64_t collected_at; /* the time of the objects at the start of this round */
	uint64_t named_to;     /* and of the last one that is in the trace */
	unsigned warnings;

	/* While `is_busy`, these are the thread's. */
	struct namer namer;
	ARRAY(struct object *) waiting;
	struct ids retired;

	pthread_t thread;
	bool has_thread;
	pthread_mutex_t lock; /* for the rest */
	pthread_cond_t changed;
	bool is_busy, is_ending, is_urgent, failed;
	pid_t parser;
	struct buffer findings; /* encoded metadata */
	struct strings complaints;
};

/* Starts the thread, and the parsers for naming and for `objects`. */
int symbolizer_start(struct symbolizer *symbolizer, struct objects *objects,
		     const struct part_context *context, struct error *err);
/* Begins a round with the fresh places, if the last has ended. Needs `objects` to itself. */
bool symbolizer_collect(struct symbolizer *symbolizer, struct objects *objects);
/* Adds the names that were found since the last call. Both are false when out of memory. */
bool symbolizer_run(struct symbolizer *symbolizer, struct meta *news);
/* Events after this time should wait for their names, which they do for some seconds at most. */
uint64_t symbolizer_named_to(const struct symbolizer *symbolizer);
/* Waits for the round, at full speed. From then on, symbolizer_run() finishes each one itself. */
void symbolizer_hurry(struct symbolizer *symbolizer);
/* At the end: says how to get the names of JIT code that had no map. */
void symbolizer_advise(const struct symbolizer *symbolizer, const struct objects *objects);
void symbolizer_free(struct symbolizer *symbolizer);
