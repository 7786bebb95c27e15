/* The records that the taps put in the rings, which all have their ids and time in one place. */
#pragma once

#include "capture/perf/proc.h"
#include "capture/perf/taps.h"
#include "file/perf/records.h"

uint64_t perf_record_time(struct bytes record);
/* The event that wrote it, or the one which that was inherited from; and the thread that ran. */
uint64_t perf_record_event(struct bytes record);
uint32_t perf_record_thread(struct bytes record);

/* False for a record that is too short, or of no tap. */
bool taps_read_sample(const struct taps *taps, struct bytes record, struct perf_sample *sample);

static inline const struct tap *tap_of(const struct perf_sample *sample)
{
	return container_of(sample->attr, const struct tap, attr);
}
