#include "render/nesting.h"

#define MOST_EXTENTS 4096

bool nesting_add(struct arena *arena, struct nesting *nesting, const struct track_row *row,
		 struct extent *slice)
{
	struct extent *earlier = nesting->outermost.items;
	size_t count = nesting->outermost.count;

	*slice = (struct extent){row->start, row->end};
	if (count && earlier[count - 1].end > slice->end) {
		if (!row->is_approximate)
			return false;
		slice->end = earlier[count - 1].end;
	}
	while (count && earlier[count - 1].start >= slice->start)
		count--;
	if (count && earlier[count - 1].end > slice->start) {
		const struct extent *crossed = &earlier[count - 1];

		if (!row->is_approximate)
			return false;
		if (slice->start - crossed->start < crossed->end - slice->start)
			slice->start = earlier[--count].start;
		else
			slice->start = crossed->end;
	}
	nesting->shares_start = count < nesting->outermost.count &&
				earlier[count].start == slice->start &&
				earlier[count].end > slice->start;
	if (count == MOST_EXTENTS) {
		count /= 2;
		memmove(earlier, earlier + count, count * sizeof(*earlier));
	}
	nesting->outermost.count = count;
	*arena_push(arena, &nesting->outermost) = *slice;
	return true;
}
