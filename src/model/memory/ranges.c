#include "model/memory/ranges.h"

#include <xxhash.h>

/* By where the node lies, which a trace cannot choose so as to make the tree deep. */
static uint64_t priority_of(const struct range *range)
{
	uintptr_t place = (uintptr_t)range;

	return XXH3_64bits(&place, sizeof(place));
}

/* Those that start before `address` go to `below`. */
static void split(struct range *ranges, uint64_t address, struct range **below,
		  struct range **above)
{
	while (ranges) {
		if (ranges->start < address) {
			*below = ranges;
			below = &ranges->above;
			ranges = *below;
		} else {
			*above = ranges;
			above = &ranges->below;
			ranges = *above;
		}
	}
	*below = *above = NULL;
}

static struct range *join(struct range *below, struct range *above)
{
	struct range *joined, **link = &joined;

	while (below && above) {
		if (priority_of(below) > priority_of(above)) {
			*link = below;
			link = &below->above;
			below = *link;
		} else {
			*link = above;
			link = &above->below;
			above = *link;
		}
	}
	*link = below ? below : above;
	return joined;
}

const struct range *ranges_find(const struct range *ranges, uint64_t address)
{
	while (ranges && (address < ranges->start || address >= ranges->end))
		ranges = address < ranges->start ? ranges->below : ranges->above;
	return ranges;
}

/* The lowest that ends after the address, or NULL. */
static const struct range *first_beyond(const struct range *ranges, uint64_t address)
{
	const struct range *found = NULL;

	while (ranges) {
		found = ranges->end > address ? ranges : found;
		ranges = ranges->end > address ? ranges->below : ranges->above;
	}
	return found;
}

void ranges_add(struct arena *arena, struct range **ranges, uint64_t start, uint64_t end,
		void *value)
{
	if (start >= end)
		return;
	struct range *range = arena_new(arena, struct range), *below, *above;

	*range = (struct range){start, end, value};
	split(*ranges, start, &below, &above);
	*ranges = join(join(below, range), above);
}

static void drop(struct arena *arena, struct range **link, uint64_t start)
{
	while (*link && (*link)->start != start)
		link = start < (*link)->start ? &(*link)->below : &(*link)->above;
	struct range *range = *link;

	if (!range)
		return;
	*link = join(range->below, range->above);
	arena_delete(arena, range);
}

void ranges_cut(struct arena *arena, struct range **ranges, uint64_t start, uint64_t end,
		range_handler *removed, void *context)
{
	for (const struct range *found;
	     start < end && (found = first_beyond(*ranges, start)) && found->start < end;) {
		struct range was = *found;

		drop(arena, ranges, was.start);
		ranges_add(arena, ranges, was.start, start, was.value);
		ranges_add(arena, ranges, end, was.end, was.value);
		if (removed)
			removed(context, was.value, MIN(was.end, end) - MAX(was.start, start));
	}
}

struct range *ranges_copy(struct arena *arena, const struct range *ranges)
{
	struct range *copy = NULL;

	for (const struct range *at = first_beyond(ranges, 0); at;
	     at = first_beyond(ranges, at->end))
		ranges_add(arena, &copy, at->start, at->end, at->value);
	return copy;
}
