/* Rings of stretches, which grow only while their oldest is needed and the budget lasts. */
#include "model/sched/history.h"

#define SMALLEST 4
#define ALWAYS_ALLOWED 32
#define LARGEST_FOR_REACH 4096
#define LARGEST_FOR_KEEPING 16384
#define BUDGET_FOR_REACH (32 << 20)
#define BUDGET_FOR_KEEPING (96 << 20)

static bool may_grow(const struct past *past, const struct past_budget *budget, uint64_t now)
{
	if (!past->capacity)
		return true;
	uint64_t oldest = past_at(past, 0)->end;
	bool is_kept = oldest >= budget->keep_from, is_in_reach = now - oldest <= budget->reach_ns;

	if (past->capacity < ALWAYS_ALLOWED)
		return is_kept || is_in_reach;
	return (is_kept && past->capacity < LARGEST_FOR_KEEPING &&
		budget->used < BUDGET_FOR_KEEPING) ||
	       (is_in_reach && past->capacity < LARGEST_FOR_REACH &&
		budget->used < BUDGET_FOR_REACH);
}

void past_free(struct past *past, struct past_budget *budget)
{
	arena_release(budget->arena, past->items, past->capacity * sizeof(*past->items));
	budget->used -= past->capacity * sizeof(*past->items);
	*past = (struct past){0};
}

static void grow(struct past *past, struct past_budget *budget)
{
	uint32_t capacity = MAX(2 * past->capacity, SMALLEST);
	struct stretch *items = arena_alloc(budget->arena, capacity * sizeof(*items));

	for (uint32_t i = 0; i < past->count; i++)
		items[i] = *past_at(past, i);
	uint32_t count = past->count;

	past_free(past, budget);
	*past = (struct past){items, 0, count, capacity};
	budget->used += capacity * sizeof(*items);
}

struct stretch *past_add(struct past *past, struct past_budget *budget, struct stretch stretch)
{
	if (past->count == past->capacity && may_grow(past, budget, stretch.end))
		grow(past, budget);
	if (past->count == past->capacity)
		past->first++;
	else
		past->count++;
	*past_last(past) = stretch;
	return past_last(past);
}

uint32_t past_find(const struct past *past, uint64_t ts)
{
	uint32_t low = 0, high = past->count;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (past_at(past, middle)->end > ts)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}
