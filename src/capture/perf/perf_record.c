#include "capture/perf/perf_record.h"

/* A sample starts with its id, task and time. Other records end with the time and two ids. */
#define SAMPLE_TIME_AT 24
#define TRAILER_TIME_AT 24

static uint64_t common_field(struct bytes record, size_t in_sample, size_t from_end, size_t size)
{
	if (record.size < SAMPLE_TIME_AT + 8)
		return 0;
	size_t at =
		perf_record_type(record) == PERF_RECORD_SAMPLE ? in_sample : record.size - from_end;

	return load_uint(record.data + at, size, HOST_IS_BIG_ENDIAN);
}

uint64_t perf_record_time(struct bytes record)
{
	return common_field(record, SAMPLE_TIME_AT, TRAILER_TIME_AT, 8);
}

uint64_t perf_record_event(struct bytes record)
{
	return common_field(record, sizeof(struct perf_event_header), 8, 8);
}

uint32_t perf_record_thread(struct bytes record)
{
	int32_t id = common_field(record, SAMPLE_TIME_AT - 4, TRAILER_TIME_AT + 4, 4);

	return MAX(id, 0);
}

bool taps_read_sample(const struct taps *taps, struct bytes record, struct perf_sample *sample)
{
	const struct tap *tap = map_get(&taps->by_id, perf_record_event(record));

	return tap && perf_read_sample(record, &tap->attr, taps->machine, sample);
}
