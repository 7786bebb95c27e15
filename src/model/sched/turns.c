#include "model/sched/turns.h"

#include "base/sorted.h"

size_t turns_find(const struct turns *turns, uint64_t ts)
{
	size_t low = 0, high = turns->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (turns->items[middle].start + turns->items[middle].ns > ts)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

void shares_clear(struct shares *shares)
{
	shares->list.count = shares->total_ns = 0;
	shares->largest = (struct ktr_share){0};
}

/* The map is not cleared with the list, so a place counts only if it still holds its task. */
static struct ktr_share *share_of(struct shares *shares, const struct ktr_task *task)
{
	size_t place = (uintptr_t)map_get(shares->places, (uintptr_t)task);

	if (place && place <= shares->list.count && shares->list.items[place - 1].task == task)
		return &shares->list.items[place - 1];
	struct ktr_share *share = arena_push(shares->model->arena, &shares->list);

	share->task = task;
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the map holds a number */
	arena_require(shares->model->arena,
		      map_put(shares->places, (uintptr_t)task, (void *)shares->list.count));
	return share;
}

void shares_add_turn(struct shares *shares, const struct turn *turn, uint64_t from, uint64_t to)
{
	uint64_t start = MAX(turn->start, from), end = MIN(turn->start + turn->ns, to);

	if (end <= start)
		return;
	struct ktr_share *share = share_of(shares, turn->task);

	share->duration_ns += end - start;
	share->priority = turn->priority;
	shares->total_ns += end - start;
	if (share->task && share->duration_ns > shares->largest.duration_ns)
		shares->largest = *share;
}

void shares_add_turns(struct shares *shares, const struct turns *turns, uint64_t from, uint64_t to)
{
	for (size_t i = turns_find(turns, from); i < turns->count && turns->items[i].start < to;
	     i++)
		shares_add_turn(shares, &turns->items[i], from, to);
}

static int largest_first(const void *left, const void *right)
{
	const struct ktr_share *a = left, *b = right;

	if (a->duration_ns != b->duration_ns)
		return COMPARE(b->duration_ns, a->duration_ns);
	return a->task && b->task ? COMPARE(a->task->number, b->task->number)
				  : COMPARE(!a->task, !b->task);
}

void shares_sort(struct shares *shares)
{
	array_sort(&shares->list, largest_first);
}

/* UINT64_MAX if there is none. */
static uint64_t mark_after(const struct time_marks *marks, uint64_t ts)
{
	size_t next = count_values_up_to(marks, ts);

	return next < marks->count ? marks->items[next] : UINT64_MAX;
}

void turns_condense(struct turns *turns, const struct time_marks *marks, struct shares *scratch)
{
	size_t kept = 0, next = marks->count ? turns_find(turns, marks->items[0]) : turns->count;

	while (next < turns->count) {
		uint64_t at = turns->items[next].start, limit = mark_after(marks, at);

		shares_clear(scratch);
		for (; next < turns->count &&
		       turns->items[next].start + turns->items[next].ns <= limit;
		     next++)
			shares_add_turn(scratch, &turns->items[next], 0, UINT64_MAX);
		/* Back to back, they still lie between the same marks. */
		array_each (share, &scratch->list) {
			turns->items[kept++] =
				(struct turn){share->task, at, share->duration_ns, share->priority};
			at += share->duration_ns;
		}
		if (next < turns->count && turns->items[next].start < limit)
			turns->items[kept++] = turns->items[next++];
	}
	turns->count = kept;
}
