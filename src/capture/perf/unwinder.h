/* Turns the samples of some CPUs into stacks. Several unwinders can work side by side. */
#pragma once

#include "capture/perf/objects.h"
#include "capture/perf/perf_record.h"
#include "file/outbox.h"

/* What it points to must stay as it is until it is done. */
struct unwind_job {
	struct perf_sample sample;
	struct occasion at;
	struct mappings mappings; /* of its process, at its time */
	bool is_in_exec;          /* its registers are those of the old program */
	uint64_t sleep_state;     /* at a switch */
	struct outbox *outbox;    /* NULL for an example */
	size_t slot;
	bool outgrew_copy; /* set when it is done: the stack was cut for that reason */
};

/* Start one with `objects`. */
struct unwinder {
	struct objects *objects;
	ARRAY(struct unwind_job) jobs;
	struct addresses fresh_kernel; /* for the trace to hear of */
	struct map seen_kernel;        /* those of `fresh_kernel` */
	struct map examples;           /* by what a glimpse shows of them */
	struct taken_stack stack;
};

/* Does the jobs, and leaves them for the caller to remove. False when out of memory. */
bool unwinder_run(struct unwinder *unwinder);
void unwinder_free(struct unwinder *unwinder);

/* The user frames of a thread with this state. It changes the registers. */
void unwind_state(struct objects *objects, const struct mappings *mappings,
		  struct thread_state *state, struct chain chain, struct user_stack *stack);
