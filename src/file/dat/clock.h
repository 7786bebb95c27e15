/* The corrections that a trace.dat asks its reader to make to every timestamp. */
#pragma once

#include "base/array.h"
#include "base/cursor.h"

/* One comparison of a guest's clock with its host's. */
struct dat_sync {
	uint64_t time;
	int64_t offset;
	uint64_t scale;
	uint8_t fraction_bits;
};

struct dat_syncs {
	struct dat_sync *items;
	size_t count;
	size_t capacity;
};

/* A zeroed one changes nothing. */
struct dat_clock {
	ARRAY(struct dat_syncs) syncs; /* by CPU */
	bool interpolates;
	uint32_t multiplier, shift; /* from ticks to nanoseconds */
	uint64_t offset;            /* added last, and may wrap */
};

/* From a TIME_SHIFT option. Fails the cursor if that is malformed. False when out of memory. */
bool dat_clock_read_syncs(struct dat_clock *clock, struct cursor *in);
uint64_t dat_clock_correct(const struct dat_clock *clock, uint32_t cpu, uint64_t ts);
void dat_clock_free(struct dat_clock *clock);

static inline bool dat_clock_corrects(const struct dat_clock *clock)
{
	return clock->syncs.count || clock->multiplier || clock->offset;
}
