/*
 * A distribution of durations. The first few are kept as they are. Beyond that each power of two
 * has 64 buckets, whose middles are within 0.8% of all that they hold.
 */
#pragma once

#include <ktr/table.h>

#include "base/arena.h"

struct ktr_stats {
	uint64_t count, total, min, max;
	uint64_t max_at;
	double squares; /* the sum of each value's square */
	ARRAY(uint64_t) exact;
	uint64_t **octaves; /* NULL while `exact` holds all */
	uint64_t *owed;     /* the latest value's bucket, which does not count it yet */
};

void stats_add(struct arena *arena, struct ktr_stats *stats, uint64_t value, uint64_t at);
void stats_merge(struct arena *arena, struct ktr_stats *into, const struct ktr_stats *from);
/* The smallest value that at least `per_mille` thousandths are no greater than. Not of none. */
uint64_t stats_percentile(const struct ktr_stats *stats, unsigned per_mille);
/* The value at a place in rising order, counted from 1. Not of none. */
uint64_t stats_at_rank(const struct ktr_stats *stats, uint64_t rank);

#define STATS_POWERS 65
/* Index 0 counts zeroes, and index n the values from 2^(n-1) to 2^n - 1. */
void stats_count_by_power(const struct ktr_stats *stats, uint64_t counts[STATS_POWERS]);
