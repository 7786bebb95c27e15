/*
 * The whole timeline, kept for a walk backwards: each thread's life as steps without a
 * gap, and for each sleep the point in another thread's life that ended it.
 */
#pragma once

#include "base/tape.h"
#include "model/spans.h"

enum step_kind {
	STEP_RUN,
	STEP_WAIT, /* for a CPU */
	STEP_SLEEP,
	STEP_UNKNOWN,
};

enum step_flags {
	STEP_ESTIMATED = 1, /* its stack */
};

/* It starts where the one before it ends. Strands and places count from 1. */
struct step {
	uint64_t end;
	uint64_t at; /* of a sleep: the end of the step of `other` that woke it */
	uint32_t other;
	uint32_t place;      /* a run's sample, or where the thread left the CPU */
	uint32_t sample_ns;  /* 0 for a run without a sample */
	uint32_t sample_ago; /* before the end */
	uint32_t cpu;
	uint8_t kind;
	uint16_t flags;
};

struct place {
	const struct ktr_stack *stack;
	const uint64_t *addresses;
};

/* One thread. */
struct strand {
	const struct ktr_task *task;
	struct tape steps;
	uint64_t begin, end;
	uint64_t last_ran;
	uint64_t born_at; /* the end of a step of `parent` */
	uint64_t exit_at; /* 0 if it lives on */
	uint32_t number, parent;
	bool has_begun;
	bool is_of_command;   /* or of the processes that were asked for, or their offspring */
	bool is_goal;         /* the command is over once all of these are */
	struct living *state; /* NULL once it has retired */
};

struct kept_span {
	uint64_t start, end;
	const char *label;
	uint32_t first, last; /* the strands of its two ends */
};

struct steps {
	struct model *model;
	struct tape_store store;
	const char *span; /* NULL for the whole command */
	/* The first of each of these is empty. */
	ARRAY(struct strand *) strands;
	ARRAY(struct place) places;
	struct tape spans;                /* as they ended; without `span`, the command as one */
	uint64_t unpaired, beyond_window; /* spans that are left out */
	uint64_t guessed_wakers;
	bool has_command; /* else the goal is whichever thread ran last */
};

/* The flags of ktr record for steps, and for `span` unless that is NULL. */
const char *steps_record_with(struct arena *arena, const char *span);
/* Whoever gives a `span` passes each to steps_add_span(). The owner closes `store`. */
struct steps *steps_start(struct model *model, const char *span);
span_handler steps_add_span;
/* Once the model has finished. */
void steps_finish(struct steps *steps);
/* Calls back for what was left out or guessed. */
void steps_explain(const struct steps *steps, void (*note)(void *context, const char *text),
		   void *context);

static inline struct step step_at(struct steps *steps, const struct strand *strand, uint64_t index)
{
	return tape_read(&steps->store, &strand->steps, index, struct step);
}

static inline struct kept_span span_at(struct steps *steps, uint64_t index)
{
	return tape_read(&steps->store, &steps->spans, index, struct kept_span);
}

static inline uint64_t step_start(struct steps *steps, const struct strand *strand, uint64_t index)
{
	return index ? step_at(steps, strand, index - 1).end : strand->begin;
}
