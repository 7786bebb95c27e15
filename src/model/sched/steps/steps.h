/*
 * The whole timeline, kept for a walk backwards or a replay: each thread's life as steps without a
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

/* A run is cut into segments, each between two of these. */
enum bound {
	BOUND_SLEEP,
	BOUND_PREEMPTION,
	BOUND_WAKEUP, /* of another thread */
	BOUNDS,
};

/* A segment with two samples or more is a step for each. A shorter one is one step. */
#define SHAPE_OF(first, last) ((first)*BOUNDS + (last))
#define LONG_SHAPE (BOUNDS * BOUNDS)

enum step_flags {
	STEP_ESTIMATED = 1, /* its stack */
	STEP_PREEMPTED = 2, /* a wait that no wakeup began */
	STEP_SPAWNS = 4,    /* a run that ends by starting a thread or a process */
	/* A run that ends by waking `other`, which had to have come to sleep first: */
	STEP_MEETS = 8,     /* by the end of the run */
	STEP_GATHERS = 16,  /* by the thread's own last wakeup */
	STEP_SERVES = 32,   /* by the start of the work for it */
	STEP_OUTSIDE = 64,  /* a sleep that a timer or an unrecorded task ended, and no device */
	STEP_POLLS = 128,   /* such a sleep again, with next to nothing done since the last */
	STEP_FOREIGN = 256, /* of a bystander */
	STEP_ASIDE = 512,   /* the same, while it works for nobody who matters */
	STEP_IN_SPAN = 1024,
};

/* It starts where the one before it ends. Strands, places and resources count from 1. */
struct step {
	uint64_t end;
	union {
		/*
		 * The end of a step of `other`: of a sleep, the one that woke it; of a run, the
		 * last before the sleep that it ends. Of a sleep on a disk, when the request was
		 * issued.
		 */
		uint64_t at;
		uint64_t shared_ns; /* of a wait: how long other strands had the CPU */
	};
	uint32_t other;
	uint32_t place; /* a run's sample, or where the thread left the CPU */
	union {
		uint32_t sample_ns; /* 0 for a run without a sample */
		uint32_t disk;
	};
	uint32_t sample_ago; /* before the end */
	uint32_t cpu;
	uint8_t kind, shape;
	uint16_t flags;
};

struct place {
	const struct ktr_stack *stack;
	const uint64_t *addresses;
};

struct resource {
	const char *name;
	bool is_disk;
	uint64_t total_ns; /* held while others waited, or slept on */
};

/* A time in which a thread is known to have held a lock. */
struct hold {
	uint64_t start, end;
	uint32_t lock;
};

/* What times a thread's STEP_OUTSIDE sleeps. */
enum pace {
	PACE_DELAYS,  /* their lengths are given */
	PACE_CLOCK,   /* their ends are */
	PACE_UNCLEAR, /* either */
};

/* One thread. */
struct strand {
	const struct ktr_task *task;
	struct tape steps;
	struct tape *holds; /* may be NULL */
	uint64_t begin, end;
	uint64_t last_ran;
	uint64_t born_at; /* the end of a step of `parent` */
	uint64_t exit_at; /* the end of the step that told of its exit; 0 if it lives on */
	uint32_t number, parent;
	enum pace pace;
	bool has_begun;
	bool is_of_command;   /* or of the processes that were asked for, or their offspring */
	bool is_goal;         /* the command is over once all of these are */
	bool is_dispatcher;   /* it starts a process whenever any of its children ends */
	bool is_background;   /* its round of sleeps went on until another thread ended it */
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
	ARRAY(struct resource) resources;
	struct tape spans; /* as they ended; without `span`, the command as one */
	uint64_t unpaired, beyond_window, of_goroutines; /* spans that are left out */
	uint64_t lost_ns; /* in which some CPU's events may be missing */
	uint64_t guessed_wakers;
	bool has_command; /* else the goal is whichever thread ran last */
};

/* The flags of ktr record for steps, and for `span` unless that is NULL. */
const char *steps_record_with(struct arena *arena, const char *span);
/* Whoever gives a `span` passes each to steps_add_span(). The owner closes `store`. */
struct steps *steps_start(struct model *model, const char *span);
span_handler steps_add_span;
/* Also notes the holds of locks and the waits for disks, where the trace shows them. */
void steps_keep_resources(struct steps *steps);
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
