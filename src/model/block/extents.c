/*
 * An extent of up to 2^n sectors is in the bucket of that size where it starts. One that has a
 * given sector in it is so in that sector's bucket of some size, or in the one before.
 */
#include "model/block/extents.h"

static unsigned level_of(const struct io_extent *extent)
{
	return extent->length > 1 ? 64 - __builtin_clzll(extent->length - 1) : 0;
}

static uint64_t key_of(unsigned level, uint64_t bucket)
{
	return bucket << 6 | level;
}

static uint64_t home_of(const struct io_extent *extent)
{
	return key_of(level_of(extent), extent->start >> level_of(extent));
}

void extents_add(struct arena *arena, struct extents *set, struct io_extent *extent)
{
	if (!set->buckets)
		set->buckets = arena_map(arena);
	struct io_extent *first = map_get(set->buckets, home_of(extent));

	extent->order = set->added++;
	extent->next = first ? first : extent;
	extent->prev = first ? first->prev : extent;
	extent->next->prev = extent->prev->next = extent;
	if (!first)
		arena_require(arena, map_put(set->buckets, home_of(extent), extent));
	set->levels |= 1ULL << level_of(extent);
	set->count++;
}

void extents_remove(struct extents *set, struct io_extent *extent)
{
	struct map_slot *slot = map_probe(set->buckets, home_of(extent));

	extent->prev->next = extent->next;
	extent->next->prev = extent->prev;
	if (extent->next == extent)
		map_remove(set->buckets, slot->key);
	else if (slot->value == extent)
		slot->value = extent->next;
	if (!--set->count)
		set->levels = 0;
}

static struct io_extent *find_in(struct io_extent *first, uint64_t sector, uint64_t end)
{
	for (struct io_extent *at = first; at; at = at->next == first ? NULL : at->next)
		if (sector - at->start < at->length && (!end || at->start + at->length == end))
			return at;
	return NULL;
}

struct io_extent *extents_find(const struct extents *set, uint64_t sector, uint64_t end)
{
	struct io_extent *oldest = NULL;

	for (uint64_t levels = set->levels; levels; levels &= levels - 1) {
		unsigned level = __builtin_ctzll(levels);

		for (uint64_t back = 0; back <= MIN(sector >> level, 1); back++) {
			struct io_extent *found = find_in(
				map_get(set->buckets, key_of(level, (sector >> level) - back)),
				sector, end);

			if (found && (!oldest || found->order < oldest->order))
				oldest = found;
		}
	}
	return oldest;
}

void extents_drain(struct extents *set, void (*each)(void *context, struct io_extent *extent),
		   void *context)
{
	if (!set->buckets)
		return;
	map_each (slot, set->buckets) {
		struct io_extent *first = slot->value;

		first->prev->next = NULL;
		for (struct io_extent *at = first, *next; at; at = next) {
			next = at->next;
			each(context, at);
		}
	}
	map_free(set->buckets);
	set->levels = set->count = 0;
}
