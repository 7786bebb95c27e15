/*
 * Logs of who had some time: a CPU's, or that in which a task waited for one. A log is asked about
 * the time between marks, such as the starts of waits, so all that lies between two can be summed.
 */
#pragma once

#include "model/model.h"

struct turn {
	const struct ktr_task *task; /* NULL if the trace does not show who */
	uint64_t start, ns;
	int32_t priority;
};

/* In order of time. A zeroed one is empty. */
struct turns {
	struct turn *items;
	size_t count, capacity;
};

struct time_marks {
	uint64_t *items;
	size_t count, capacity;
};

/* Time by task. Start one as {model, arena_map(model->arena)}. */
struct shares {
	const struct model *model;
	struct map *places; /* by task: where it was last put, from 1 */
	ARRAY(struct ktr_share) list;
	uint64_t total_ns;
	struct ktr_share largest; /* of those that have a task */
};

static inline void turns_add(struct arena *arena, struct turns *turns, struct turn turn)
{
	if (unlikely(turns->count == turns->capacity))
		*arena_push(arena, turns) = turn;
	else
		turns->items[turns->count++] = turn;
}

/* The index of the first turn that ends after `ts`, or the count. */
size_t turns_find(const struct turns *turns, uint64_t ts);
/* Forgets all before the first of the sorted marks, and sums up each task's turns between two. */
void turns_condense(struct turns *turns, const struct time_marks *marks, struct shares *scratch);

void shares_clear(struct shares *shares);
/* The part of a turn, or of each, that lies between two moments. */
void shares_add_turn(struct shares *shares, const struct turn *turn, uint64_t from, uint64_t to);
void shares_add_turns(struct shares *shares, const struct turns *turns, uint64_t from, uint64_t to);
/* Largest first. Nothing can be added afterwards. */
void shares_sort(struct shares *shares);
