/* What the files that write steps share. */
#pragma once

#include "model/sched/steps/steps.h"
#include "model/sched/timeline_state.h"

/* A point in a thread's life that ended another's sleep. */
struct cause_point {
	struct strand *strand; /* NULL if it was no thread that can be followed */
	uint64_t at;
	bool is_guessed;
};

/* What is kept of a thread only while it lives. */
struct living {
	/* The segment under way. */
	enum bound opened_by;
	uint32_t samples;
	struct step sampled; /* up to its latest sample */

	struct cause_point cause;    /* of its latest wakeup */
	uint64_t woken_at;           /* when that was */
	const struct strand *origin; /* of a bystander: whom it works for */
	bool was_answered;           /* by a thread that it had woken itself */
	bool is_kernels, is_exiting;
	uint64_t softirqs_on_threads, softirqs_elsewhere; /* that woke it */
	uint64_t told_parent_at, run_since_then;
	uint32_t youngest; /* of its children */
	bool was_asked;    /* ever, by being woken */

	struct rhythm {
		uint64_t count, woke_at, period, length;
		uint64_t period_jitter, length_jitter;
		uint32_t place;
		bool is_unbroken; /* it has woken nobody since */
	} rhythm;
	struct request_seen {
		uint64_t issued, completed;
		uint32_t disk;
	} request;
	uint64_t held_until;
};

struct writer {
	struct steps steps;
	ARRAY(struct strand *) by_task;
	struct map *places;  /* by stack and addresses */
	struct map *awaited; /* by stack: what kind of lock it waits for */
	struct map *senders; /* the pairs of a strand and one that a softirq on it has woken */
	ARRAY(struct busy_cpu *) cpus;
	uint64_t hole_since;
	bool is_in_hole;
	/* NULL unless resources are kept. */
	struct map *resources, *releases;
	bool has_locks;
};

static inline struct writer *writer_of(struct steps *steps)
{
	return container_of(steps, struct writer, steps);
}

/* The kernel's threads, and tasks outside the command, also work for others. */
static inline bool is_bystander(const struct writer *writer, const struct strand *strand)
{
	return strand->state->is_kernels || (writer->steps.has_command && !strand->is_of_command);
}

/* steps.c */

/* NULL for a task that the timeline does not follow, or that has retired. */
struct strand *living_strand(struct writer *writer, const struct ktr_task *task);
bool is_in_window(const struct writer *writer);
/* If the thread is running, ends its segment now with a step that has the details of `wakeup`. */
void end_segment_by_wakeup(struct writer *writer, struct strand *strand,
			   const struct ktr_event *event, struct step wakeup);

/* causes.c */

void causes_start(struct writer *writer);
/* Gives a sleep's step what ended it. */
void causes_explain(struct writer *writer, struct strand *strand, const struct ktr_interval *sleep,
		    struct step *step);
enum pace pace_of(const struct rhythm *rhythm);
/* What glibc's or a runtime's frames say that a sleep is for, as user_lock_kind(); else "". */
const char *kind_awaited_at(struct writer *writer, const struct ktr_stack *stack);

/* resources.c */

/* `sleeper` is about to be woken by `waker`. */
void resources_note_wakeup(struct writer *writer, struct strand *waker,
			   const struct strand *sleeper);
/* False unless the sleep was for a request of the thread's own. */
bool resources_explain(struct writer *writer, struct strand *strand,
		       const struct ktr_interval *sleep, struct step *step);

/* goal.c */

bool is_of_command(const struct writer *writer, const struct ktr_task *task);
bool knows_command(const struct model *model, const char *span);
