#include "base/accruals.h"

#define FINEST_GRAIN 256
#define USUAL_COUNT 100000

static bool merge(struct accrual *into, const struct accrual *other, uint64_t grain)
{
	uint64_t start = MIN(into->start, other->start), end = MAX(into->end, other->end);

	if (into->sum != other->sum || into->owner != other->owner || end - start > grain)
		return false;
	into->start = start;
	into->end = end;
	into->amount += other->amount;
	into->is_merged = true;
	return true;
}

static int in_order(const void *left, const void *right)
{
	const struct accrual *a = left, *b = right;

	return COMPARE(map_pair(a->sum, a->owner), map_pair(b->sum, b->owner))
		       ?: COMPARE(a->start, b->start)
		       ?: COMPARE(a->end, b->end) ?: COMPARE(a->amount, b->amount);
}

static void double_grain(struct accruals *accruals)
{
	struct accrual *kept = accruals->list.items;

	accruals->grain =
		accruals->grain >> 63 ? UINT64_MAX : MAX(2 * accruals->grain, FINEST_GRAIN);
	for (size_t i = 1; i < accruals->list.count; i++)
		if (!merge(kept, &accruals->list.items[i], accruals->grain))
			*++kept = accruals->list.items[i];
	accruals->list.count = kept - accruals->list.items + 1;
}

void accruals_fit(struct accruals *accruals, size_t most)
{
	array_sort(&accruals->list, in_order);
	while (accruals->list.count > most && accruals->grain != UINT64_MAX)
		double_grain(accruals);
}

void accruals_add(struct arena *arena, struct accruals *accruals, struct accrual accrual)
{
	while (unlikely(accruals->latest.count <= accrual.sum))
		arena_push(arena, &accruals->latest);
	size_t *latest = &accruals->latest.items[accrual.sum];
	size_t most = USUAL_COUNT + 2 * accruals->latest.count;

	if (*latest < accruals->list.count &&
	    merge(&accruals->list.items[*latest], &accrual, accruals->grain))
		return;
	*latest = accruals->list.count;
	*arena_push(arena, &accruals->list) = accrual;
	if (unlikely(accruals->list.count > most))
		accruals_fit(accruals, most * 3 / 4);
}
