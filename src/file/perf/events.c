/* The events of a perf.data, and which of them a record belongs to. */
#include "file/perf/header.h"

#include <inttypes.h>

#define MOST_IDS (1U << 24)

/* For a file that has lost its names. */
static struct counter_name usual_name(const struct perf_event_attr *attr)
{
	static const char *const names[][7] = {
		[PERF_TYPE_HARDWARE] = {"cycles", "instructions", "cache-references",
					"cache-misses", "branches", "branch-misses", "bus-cycles"},
		[PERF_TYPE_SOFTWARE] = {"cpu-clock", "task-clock", "page-faults",
					"context-switches", "cpu-migrations", "minor-faults",
					"major-faults"},
	};
	uint32_t number = attr->config; /* the upper half may name a PMU */

	if (attr->type < COUNT_OF(names) && number < COUNT_OF(names[0]))
		return counter_name(bytes_of(names[attr->type][number]));
	return counter_name(
		bytes_of(TEXT("event-%u-%" PRIx64, attr->type, (uint64_t)attr->config)));
}

int perf_add_event(struct perf_header *header, struct bytes attr, struct bytes ids,
		   struct error *err)
{
	if (header->events.count == MAX_PERF_EVENTS)
		return fail(err, "it has more events than the limit of %d", MAX_PERF_EVENTS);
	if (header->ids.count + ids.size / 8 > MOST_IDS)
		return fail(err, "its events have more ids than the limit of %u", MOST_IDS);
	struct perf_event *event = calloc(1, sizeof(*event));

	if (!event || !array_add(&header->events, event)) {
		free(event);
		return fail_memory(err);
	}
	memcpy(&event->attr, attr.data, MIN(attr.size, sizeof(event->attr)));
	event->name = usual_name(&event->attr);
	for (struct cursor in = cursor_over(ids, HOST_IS_BIG_ENDIAN); in.left >= 8;) {
		struct perf_id *id = map_obtain(&header->ids, cursor_uint(&in, 8), sizeof(*id));

		if (!id)
			return fail_memory(err);
		*id = (struct perf_id){event, PERF_NO_CPU};
	}
	return 0;
}

struct bytes perf_read_text(struct cursor *in)
{
	struct bytes text = cursor_bytes(in, cursor_uint(in, 4));

	return (struct bytes){text.data, strnlen(text.data, text.size)};
}

void perf_name_events(struct perf_header *header, struct cursor *in)
{
	uint32_t count = cursor_uint(in, 4), attr_size = cursor_uint(in, 4);

	for (size_t i = 0; i < MIN(count, header->events.count); i++) {
		struct perf_event *event = header->events.items[i];

		cursor_bytes(in, attr_size);

		uint64_t id_count = cursor_uint(in, 4);
		struct bytes name = perf_read_text(in);

		cursor_bytes(in, 8 * id_count);
		/* A clock is told by its name, which `name=` could have changed. */
		if (!in->failed && event->attr.type != PERF_TYPE_SOFTWARE &&
		    (event->attr.type != PERF_TYPE_HARDWARE || (uint32_t)event->attr.config))
			event->name = counter_name(name);
	}
}

bool perf_note_id_index(struct perf_header *header, struct cursor *in)
{
	for (uint64_t left = cursor_uint(in, 8); left && in->left >= 32; left--) {
		struct perf_id *id = map_get(&header->ids, cursor_uint(in, 8));

		cursor_uint(in, 8);

		uint64_t cpu = cursor_uint(in, 8);

		cursor_uint(in, 8);
		if (!id || cpu >= MAX_CPUS || id->cpu != PERF_NO_CPU)
			continue;
		id->cpu = cpu;
		if (!array_add(&id->event->cpus, cpu))
			return false;
	}
	return true;
}

static size_t size_of(uint64_t parts, uint64_t among)
{
	return 8 * __builtin_popcountll(parts & among);
}

/* All events have their id in one place, so any one's layout finds it. 0 if there is none. */
static uint64_t id_of(const struct perf_event_attr *attr, struct bytes record)
{
	struct cursor in = perf_record_body(record);
	uint64_t parts = attr->sample_type;
	bool is_outermost = parts & PERF_SAMPLE_IDENTIFIER;

	if (!is_outermost && !(parts & PERF_SAMPLE_ID))
		return 0;
	if (perf_record_type(record) != PERF_RECORD_SAMPLE) {
		size_t after =
			is_outermost ? 0 : size_of(parts, PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU);

		cursor_bytes(&in, attr->sample_id_all ? (uint64_t)in.left - after - 8 : in.left);
	} else if (!is_outermost) {
		cursor_bytes(&in, size_of(parts, PERF_SAMPLE_IP | PERF_SAMPLE_TID |
							 PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR));
	}
	return cursor_uint(&in, 8);
}

/* A sample has these near its start, and any other record at its end. */
static void read_origin(struct bytes record, struct perf_origin *origin)
{
	struct cursor in = perf_record_body(record);
	uint64_t parts = origin->event->attr.sample_type;
	uint64_t between = PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID;
	uint64_t trailer = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | between | PERF_SAMPLE_CPU |
			   PERF_SAMPLE_IDENTIFIER;

	if (perf_record_type(record) == PERF_RECORD_SAMPLE) {
		cursor_bytes(&in, size_of(parts, PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP));
		between |= PERF_SAMPLE_ADDR;
	} else if (origin->event->attr.sample_id_all) {
		cursor_bytes(&in, (uint64_t)in.left - size_of(parts, trailer));
	} else {
		return;
	}
	if (parts & PERF_SAMPLE_TID)
		origin->task = perf_read_task(&in);
	if (parts & PERF_SAMPLE_TIME)
		origin->ts = cursor_uint(&in, 8);
	cursor_bytes(&in, size_of(parts, between));

	uint32_t cpu = parts & PERF_SAMPLE_CPU ? cursor_uint(&in, 4) : PERF_NO_CPU;

	/* perf's own records have zeros here, or all ones. */
	if (origin->ts >= INT64_MAX)
		origin->ts = 0;
	if (cpu < MAX_CPUS && (origin->ts || origin->cpu == PERF_NO_CPU))
		origin->cpu = cpu;
}

struct perf_origin perf_origin_of(const struct perf_header *header, struct bytes record)
{
	struct perf_origin origin = {.cpu = PERF_NO_CPU};

	if (!header->events.count)
		return origin;
	origin.event = header->events.items[0];

	uint64_t number = id_of(&origin.event->attr, record);
	const struct perf_id *id = map_get(&header->ids, number);

	if (id)
		origin = (struct perf_origin){id->event, .cpu = id->cpu};
	else if (number && header->events.count > 1 &&
		 perf_record_type(record) == PERF_RECORD_SAMPLE)
		return (struct perf_origin){.cpu = PERF_NO_CPU};
	read_origin(record, &origin);
	return origin;
}
