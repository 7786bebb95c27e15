/*
 * A distribution of durations. The first few are kept as they are. Beyond that each power of two
 * has 64 buckets, whose middles are within 0.8% of all that they hold.
 */
#pragma once

#include <ktr/table.h>

#include "base/arena.h"

#define STATS_MOST_EXACT 256
#define STATS_BUCKET_BITS 6
#define STATS_BUCKETS (1 << STATS_BUCKET_BITS)

struct ktr_stats {
	uint64_t count, total, min, max;
	uint64_t max_at;
	double squares; /* the sum of each value's square */
	union {
		uint64_t *between; /* up to STATS_MOST_EXACT: all but one minimum and one maximum */
		uint64_t **octaves; /* beyond that; the first has one value to a bucket */
	};
	uint64_t *owed; /* the latest value's bucket, which does not count it yet */
};

/* As stats_add(), without its short cut. */
void stats_add_plainly(struct arena *arena, struct ktr_stats *stats, uint64_t value, uint64_t at);

static inline void stats_add(struct arena *arena, struct ktr_stats *stats, uint64_t value,
			     uint64_t at)
{
	unsigned shift = 63 - STATS_BUCKET_BITS - __builtin_clzll(value | STATS_BUCKETS);
	uint64_t *octave = likely(stats->count > STATS_MOST_EXACT)
				   ? stats->octaves[shift + (value >= STATS_BUCKETS)]
				   : NULL;

	if (unlikely(!octave || value < stats->min || value > stats->max)) {
		stats_add_plainly(arena, stats, value, at);
		return;
	}
	stats->count++;
	stats->total += value;
	stats->squares += (double)(int64_t)value * (double)(int64_t)value;
	/* A bucket is seldom in the cache, so it is fetched now and counted with the next value. */
	++*stats->owed;
	stats->owed = &octave[(value >> shift) % STATS_BUCKETS];
	__builtin_prefetch(stats->owed, 1);
}

void stats_merge(struct arena *arena, struct ktr_stats *into, const struct ktr_stats *from);
/* Gives back what it holds, and leaves it empty. */
void stats_clear(struct arena *arena, struct ktr_stats *stats);
/* The smallest value that at least `per_mille` thousandths are no greater than. Not of none. */
uint64_t stats_percentile(const struct ktr_stats *stats, unsigned per_mille);
/* The value at a place in rising order, counted from 1. Not of none. */
uint64_t stats_at_rank(const struct ktr_stats *stats, uint64_t rank);

#define STATS_POWERS 65
/* Index 0 counts zeroes, and index n the values from 2^(n-1) to 2^n - 1. */
void stats_count_by_power(const struct ktr_stats *stats, uint64_t counts[STATS_POWERS]);
