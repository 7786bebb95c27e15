/* However lanes are cut into blocks, they merge into one order: by time, then lane, then arrival.
 */
#include "recording.h"

static int by_merge_order(const void *left, const void *right)
{
	const struct event *a = left, *b = right;

	if (a->ts != b->ts)
		return COMPARE(a->ts, b->ts);
	return COMPARE(map_pair(a->lane, a->number), map_pair(b->lane, b->number));
}

static void check_order(const struct recording *recording, bool as_pipe)
{
	AUTO(source_close)
	struct source *source = open_bytes(buffer_bytes(&recording->file), as_pipe);
	CLEANUP(merge_free) struct merge merge = {.source = source};
	ARRAY(struct event) sorted = {0};
	size_t wrong = 0;
	struct error err;
	struct item item;

	REQUIRE(source);
	for (size_t lane = 0; lane < LANES; lane++)
		array_each (event, &recording->lanes[lane])
			REQUIRE(array_add(&sorted, *event));
	array_sort(&sorted, by_merge_order);
	array_each (expected, &sorted) {
		const struct event *event =
			merge_next(&merge, &item, &err) == 1 ? event_of(recording, &item) : NULL;

		wrong += !event || by_merge_order(event, expected);
	}
	CHECK_NUMBER(wrong, 0);
	CHECK_NUMBER(merge_next(&merge, &item, &err), 0);
	CHECK_NUMBER(source->faults.count, 0);
	CHECK_NUMBER(source->census.events, recording->events);
	array_free(&sorted);
}

static void lanes_merge_as_a_sort_would(void)
{
	uint64_t seed = 4;

	for (size_t blocks = 1; blocks < 120; blocks++) {
		CLEANUP(recording_free) struct recording recording = {0};

		make_recording(&recording, blocks, &seed);
		check_order(&recording, false);
		check_order(&recording, true);
	}
}

const struct test_case cases[] = {
	CASE(lanes_merge_as_a_sort_would),
	{0},
};
