#include "file/ktr/renames.h"

#include "base/cursor.h"
#include "base/sorted.h"

static int by_time(const void *left, const void *right)
{
	return COMPARE(((const struct rename_period *)left)->first,
		       ((const struct rename_period *)right)->first);
}

void renames_encode(struct renames *renames, struct buffer *out)
{
	const struct rename_period *periods = renames->periods.items;
	uint64_t previous = 0;

	array_sort(&renames->periods, by_time);
	buffer_put_varint(out, renames->blocks);
	for (size_t i = 0; i < renames->periods.count;) {
		struct rename_period joined = periods[i++];

		for (; i < renames->periods.count && periods[i].first <= joined.last; i++)
			joined.last = MAX(joined.last, periods[i].last);
		buffer_put_varint(out, joined.first - previous);
		buffer_put_varint(out, joined.last - joined.first);
		previous = joined.last;
	}
}

bool renames_decode(struct renames *renames, struct bytes encoded)
{
	struct cursor in = cursor_over(encoded, false);
	uint64_t blocks = cursor_varint(&in);
	struct rename_period period = {0};

	renames->blocks = renames->periods.count = 0;
	while (in.left && !in.failed) {
		period.first = period.last + cursor_varint_up_to(&in, UINT64_MAX - period.last);
		period.last = period.first + cursor_varint_up_to(&in, UINT64_MAX - period.first);
		if (renames->periods.count == MOST_RENAME_PERIODS ||
		    !array_add(&renames->periods, period))
			return false;
	}
	renames->blocks = in.failed ? 0 : blocks;
	return !in.failed;
}

bool renames_add(struct renames *renames, uint64_t ts)
{
	size_t count = renames->periods.count;

	if (count && ts <= renames->periods.items[count - 1].last)
		return ts >= renames->periods.items[count - 1].first;
	return array_add(&renames->periods, (struct rename_period){ts, ts});
}

bool renames_at(const struct renames *renames, uint64_t ts, struct rename_period *same)
{
	const struct rename_period *periods = renames->periods.items;
	size_t next = ts ? count_up_to(&renames->periods, last, ts - 1) : 0;
	bool has_next = next < renames->periods.count;

	if (has_next && periods[next].first <= ts) {
		*same = periods[next];
		return true;
	}
	*same = (struct rename_period){next ? periods[next - 1].last + 1 : 0,
				       has_next ? periods[next].first - 1 : UINT64_MAX};
	return false;
}
