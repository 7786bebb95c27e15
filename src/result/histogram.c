#include "result/histogram.h"

#include "base/util.h"

#define MOST_EXACT 256
#define BUCKET_BITS 6
#define BUCKETS (1 << BUCKET_BITS)
/* Octave 0 holds the values below BUCKETS, one to a bucket. */
#define OCTAVES (64 - BUCKET_BITS + 1)

static inline unsigned bit_length(uint64_t value)
{
	return value ? 64 - __builtin_clzll(value) : 0;
}

static uint64_t middle_of(unsigned octave, unsigned bucket)
{
	return octave ? ((uint64_t)(BUCKETS + bucket) << (octave - 1)) + (1ULL << (octave - 1)) / 2
		      : bucket;
}

static inline uint64_t *bucket_for(struct arena *arena, struct ktr_stats *stats, uint64_t value)
{
	unsigned octave = value < BUCKETS ? 0 : bit_length(value) - BUCKET_BITS;

	if (unlikely(!stats->octaves[octave]))
		stats->octaves[octave] = arena_alloc(arena, BUCKETS * sizeof(uint64_t));
	return &stats->octaves[octave][(value >> (octave ? octave - 1 : 0)) % BUCKETS];
}

/* A bucket is seldom in the cache, so it is fetched now and counted when the next value comes. */
static inline void count_later(struct ktr_stats *stats, uint64_t *bucket)
{
	__builtin_prefetch(bucket, 1);
	if (likely(stats->owed))
		++*stats->owed;
	stats->owed = bucket;
}

static uint64_t count_in(const struct ktr_stats *stats, unsigned octave, unsigned bucket)
{
	const uint64_t *count = &stats->octaves[octave][bucket];

	return *count + (count == stats->owed);
}

static void switch_to_buckets(struct arena *arena, struct ktr_stats *stats)
{
	if (stats->octaves)
		return;
	stats->octaves = arena_alloc(arena, OCTAVES * sizeof(*stats->octaves));
	array_each (value, &stats->exact)
		++*bucket_for(arena, stats, *value);
	stats->exact.count = 0;
}

static inline void keep(struct arena *arena, struct ktr_stats *stats, uint64_t value)
{
	if (unlikely(stats->exact.count == MOST_EXACT))
		switch_to_buckets(arena, stats);
	if (stats->octaves)
		count_later(stats, bucket_for(arena, stats, value));
	else
		*arena_push(arena, &stats->exact) = value;
}

static inline void widen(struct ktr_stats *stats, uint64_t min, uint64_t max, uint64_t max_at)
{
	if (!stats->count || min < stats->min)
		stats->min = min;
	if (!stats->count || max > stats->max) {
		stats->max = max;
		stats->max_at = max_at;
	}
}

void stats_add(struct arena *arena, struct ktr_stats *stats, uint64_t value, uint64_t at)
{
	widen(stats, value, value, at);
	stats->count++;
	stats->total += value;
	stats->squares += (double)value * (double)value;
	keep(arena, stats, value);
}

void stats_merge(struct arena *arena, struct ktr_stats *into, const struct ktr_stats *from)
{
	if (!from->count)
		return;
	widen(into, from->min, from->max, from->max_at);
	into->count += from->count;
	into->total += from->total;
	into->squares += from->squares;
	array_each (value, &from->exact)
		keep(arena, into, *value);
	if (!from->octaves)
		return;
	switch_to_buckets(arena, into);
	for (unsigned octave = 0; octave < OCTAVES; octave++)
		for (unsigned bucket = 0; from->octaves[octave] && bucket < BUCKETS; bucket++)
			*bucket_for(arena, into, middle_of(octave, bucket)) +=
				count_in(from, octave, bucket);
}

static int by_value(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

uint64_t stats_percentile(const struct ktr_stats *stats, unsigned per_mille)
{
	return stats_at_rank(stats, MAX((stats->count * per_mille + 999) / 1000, 1));
}

uint64_t stats_at_rank(const struct ktr_stats *stats, uint64_t rank)
{
	uint64_t seen = 0;

	if (rank >= stats->count)
		return stats->max;
	if (!stats->octaves) {
		array_sort(&stats->exact, by_value);
		return stats->exact.items[rank - 1];
	}
	for (unsigned octave = 0; octave < OCTAVES; octave++)
		for (unsigned bucket = 0; stats->octaves[octave] && bucket < BUCKETS; bucket++)
			if ((seen += count_in(stats, octave, bucket)) >= rank)
				return MIN(MAX(middle_of(octave, bucket), stats->min), stats->max);
	return stats->max;
}

void stats_count_by_power(const struct ktr_stats *stats, uint64_t counts[STATS_POWERS])
{
	memset(counts, 0, STATS_POWERS * sizeof(*counts));
	array_each (value, &stats->exact)
		counts[bit_length(*value)]++;
	for (unsigned octave = 0; stats->octaves && octave < OCTAVES; octave++)
		for (unsigned bucket = 0; stats->octaves[octave] && bucket < BUCKETS; bucket++)
			counts[bit_length(middle_of(octave, bucket))] +=
				count_in(stats, octave, bucket);
}
