/* What a trace holds, counted as it is read. A zeroed one is empty. */
#pragma once

#include "file/meta.h"

struct lane_census {
	uint64_t events;
	uint64_t first_ts, last_ts;
	uint64_t lost;            /* the sum of the loss records that have a count */
	uint64_t uncounted_holes; /* those that have none */
	bool starts_with_loss;
};

struct census {
	uint64_t events;
	uint64_t first_ts, last_ts;
	ARRAY(uint64_t) by_kind;
	struct map lanes; /* map_pair(buffer, cpu) to struct lane_census */
};

/* These are false when out of memory. */
bool census_add_batch(struct census *census, const struct batch *batch);
/* For a source that knows what a batch holds without decoding it. */
bool census_add_lane(struct census *census, uint32_t buffer, uint32_t cpu,
		     const struct lane_census *more);
bool census_add_kind(struct census *census, uint32_t kind, uint64_t count);

static inline uint64_t census_of_kind(const struct census *census, uint32_t kind)
{
	return kind < census->by_kind.count ? census->by_kind.items[kind] : 0;
}

/* The lane's share of a batch. */
struct lane_census census_of_batch(const struct batch *batch);
/* Events lost from one lane, by its loss records and the kernel's counters. At least one a hole. */
uint64_t census_lost(const struct census *census, const struct meta *meta, uint64_t lane);
void census_free(struct census *census);
