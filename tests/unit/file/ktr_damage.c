/* A damaged .ktr gives true events only, marks where some are missing, and keeps all that it can.
 */
#include "recording.h"

struct reading {
	bool is_refused, is_flagged;
	size_t events;
	size_t false_events, unmarked_gaps, out_of_order;
};

static struct reading read_back(const struct recording *recording, struct bytes bytes, bool as_pipe)
{
	AUTO(source_close) struct source *source = open_bytes(bytes, as_pipe);
	CLEANUP(merge_free) struct merge merge = {.source = source};
	struct reading reading = {0};
	uint32_t next[LANES] = {0};
	bool marked[LANES] = {0};
	uint64_t now = 0;
	struct error err;
	struct item item;
	int got = -1;

	while (source && (got = merge_next(&merge, &item, &err)) > 0) {
		const struct event *event =
			item.type == ITEM_EVENT ? event_of(recording, &item) : NULL;

		if (item.type != ITEM_EVENT)
			marked[(item.buffer * 3 + item.cpu / 5) % LANES] = true;
		reading.false_events += item.type == ITEM_EVENT && !event;
		if (!event)
			continue;
		reading.events++;
		reading.out_of_order += item.ts < now || event->number < next[event->lane];
		reading.unmarked_gaps += event->number != next[event->lane] && !marked[event->lane];
		marked[event->lane] = false;
		next[event->lane] = event->number + 1;
		now = item.ts;
	}
	for (size_t lane = 0; lane < LANES; lane++)
		reading.unmarked_gaps +=
			next[lane] && next[lane] != recording->lanes[lane].count && !marked[lane];
	reading.is_refused = got < 0;
	reading.is_flagged = source && source->faults.count;
	CHECK_NUMBER(reading.false_events + reading.unmarked_gaps + reading.out_of_order, 0);
	CHECK(reading.events == recording->events || reading.is_flagged || reading.is_refused);
	return reading;
}

/* The events in blocks that end within the range. */
static size_t events_between(const struct recording *recording, uint64_t from, uint64_t to)
{
	size_t count = 0;

	for (size_t lane = 0; lane < LANES; lane++)
		array_each (event, &recording->lanes[lane])
			count += event->block_end >= from && event->block_end <= to;
	return count;
}

static void a_flipped_bit_costs_one_block_at_most(void)
{
	CLEANUP(recording_free) struct recording recording = {0};
	uint64_t seed = 5;

	make_recording(&recording, 40, &seed);
	for (int round = 0; round < 1200; round++) {
		size_t at = next_random(&seed) % recording.file.size;
		char bit = 1 << next_random(&seed) % 8;

		recording.file.data[at] ^= bit;
		struct reading reading =
			read_back(&recording, buffer_bytes(&recording.file), round & 1);

		recording.file.data[at] ^= bit;
		/* Only the magic is beyond repair. */
		CHECK_NUMBER(reading.is_refused, at < 8);
		CHECK(reading.is_refused || reading.events + 30 >= recording.events);
	}
}

static void a_cut_file_gives_every_intact_block(void)
{
	CLEANUP(recording_free) struct recording recording = {0};
	uint64_t seed = 6;

	make_recording(&recording, 40, &seed);
	for (size_t size = 0; size < recording.file.size; size += 1 + next_random(&seed) % 15) {
		struct reading reading =
			read_back(&recording, (struct bytes){recording.file.data, size}, size & 1);

		CHECK(reading.is_refused || reading.is_flagged);
		CHECK_NUMBER(reading.events, events_between(&recording, 0, size));
	}
}

/* As a failing disk or a bad copy does it: a run of bytes zeroed, left out, or repeated. */
static void reading_resumes_after_a_bad_stretch(void)
{
	CLEANUP(recording_free) struct recording recording = {0};
	uint64_t seed = 7;

	make_recording(&recording, 40, &seed);
	for (int round = 0; round < 600; round++) {
		CLEANUP(buffer_free) struct buffer copy = {0};
		size_t length = 1 + next_random(&seed) % 600;
		size_t from = 200 + next_random(&seed) % (recording.file.size - 200 - length);
		size_t resume = round % 3 == 2 ? from : from + length;

		buffer_add(&copy, recording.file.data, round % 3 == 2 ? from + length : from);
		buffer_repeat(&copy, '\0', round % 3 ? 0 : length);
		buffer_add(&copy, recording.file.data + resume, recording.file.size - resume);
		struct reading reading = read_back(&recording, buffer_bytes(&copy), round & 1);

		CHECK(!reading.is_refused);
		CHECK(reading.events + events_between(&recording, from, from + length) + 30 >=
		      recording.events);
	}
}

const struct test_case cases[] = {
	CASE(a_flipped_bit_costs_one_block_at_most),
	CASE(a_cut_file_gives_every_intact_block),
	CASE(reading_resumes_after_a_bad_stretch),
	{0},
};
