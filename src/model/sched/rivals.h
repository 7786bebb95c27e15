/* Who had the CPU while a task waited for it: exact for a wait of any length. */
#pragma once

#include "model/model.h"
#include "model/sched/turns.h"

/* A part of a wait that was spent on one CPU's run queue. */
struct leg {
	uint32_t cpu;
	uint64_t from, to;
};

struct legs {
	struct leg *items;
	size_t count, capacity;
};

/*
 * Called before turns are forgotten. It asks now about any wait that is over, and adds the moments
 * since which it may yet call rivals_of_task().
 */
typedef void forgetting_handler(void *context, struct time_marks *marks);

void rivals_before_forgetting(struct model *model, forgetting_handler *handle, void *context);
/* For the handler of a span that ends in a wait for a CPU: adds that wait's legs to the list. */
void rivals_legs_of(const struct model *model, const struct ktr_task *task, struct arena *arena,
		    struct legs *legs);
/* Largest first. They last until the next call. */
const struct shares *rivals_in(struct model *model, const struct legs *legs);
/* For a leg of the task's wait that is under way, or has just ended; else NULL. */
const struct shares *rivals_in_leg(struct model *model, const struct ktr_task *task,
				   struct leg leg);

/* Has each task's waits kept, for the next. */
void rivals_keep_waits(struct model *model);
/* How long a running task has waited for a CPU since a mark, and mostly behind whom, or NULL. */
uint64_t rivals_of_task(struct model *model, const struct ktr_task *task, uint64_t since,
			const struct ktr_task **behind);
