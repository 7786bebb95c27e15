#include "result/histogram.h"

#include "base/sorted.h"

#define OCTAVES (64 - STATS_BUCKET_BITS + 1)

static inline unsigned bit_length(uint64_t value)
{
	return value ? 64 - __builtin_clzll(value) : 0;
}

static uint64_t middle_of(unsigned octave, unsigned bucket)
{
	return octave ? ((uint64_t)(STATS_BUCKETS + bucket) << (octave - 1)) +
				(1ULL << (octave - 1)) / 2
		      : bucket;
}

static uint64_t *bucket_for(struct arena *arena, uint64_t **octaves, uint64_t value)
{
	unsigned octave = value < STATS_BUCKETS ? 0 : bit_length(value) - STATS_BUCKET_BITS;

	if (!octaves[octave])
		octaves[octave] = arena_alloc(arena, STATS_BUCKETS * sizeof(uint64_t));
	return &octaves[octave][(value >> (octave ? octave - 1 : 0)) % STATS_BUCKETS];
}

static bool is_exact(const struct ktr_stats *stats)
{
	return stats->count <= STATS_MOST_EXACT;
}

static uint64_t count_in(const struct ktr_stats *stats, unsigned octave, unsigned bucket)
{
	const uint64_t *count = &stats->octaves[octave][bucket];

	return *count + (count == stats->owed);
}

/* Of exact ones: the minimum first, and the maximum last. */
static uint64_t value_at(const struct ktr_stats *stats, uint64_t index)
{
	return !index                      ? stats->min
	       : index + 1 == stats->count ? stats->max
					   : stats->between[index - 1];
}

/* How many bytes `between` has for so many values in all. */
static size_t room_for(uint64_t count)
{
	return count <= 2 ? 0 : sizeof(uint64_t) << MAX(bit_length(count - 3), 1);
}

/* The count is for the caller to raise above STATS_MOST_EXACT. */
static void switch_to_buckets(struct arena *arena, struct ktr_stats *stats, uint64_t next)
{
	uint64_t **octaves = arena_alloc(arena, OCTAVES * sizeof(*octaves));

	for (uint64_t i = 0; i < stats->count; i++)
		++*bucket_for(arena, octaves, value_at(stats, i));
	arena_release(arena, stats->between, room_for(stats->count));
	stats->octaves = octaves;
	/* Some bucket always owes one. */
	stats->owed = bucket_for(arena, octaves, next);
	--*stats->owed;
}

static void keep_between(struct arena *arena, struct ktr_stats *stats, uint64_t value)
{
	size_t room = room_for(stats->count), needed = room_for(stats->count + 1);

	if (needed > room) {
		uint64_t *moved = arena_alloc(arena, needed);

		if (room)
			memcpy(moved, stats->between, room);
		arena_release(arena, stats->between, room);
		stats->between = moved;
	}
	stats->between[stats->count - 2] = MIN(MAX(value, stats->min), stats->max);
}

static void widen(struct ktr_stats *stats, uint64_t min, uint64_t max, uint64_t max_at)
{
	if (!stats->count || min < stats->min)
		stats->min = min;
	if (!stats->count || max > stats->max) {
		stats->max = max;
		stats->max_at = max_at;
	}
}

void stats_add_plainly(struct arena *arena, struct ktr_stats *stats, uint64_t value, uint64_t at)
{
	if (stats->count == STATS_MOST_EXACT)
		switch_to_buckets(arena, stats, value);
	if (stats->count >= STATS_MOST_EXACT)
		++*bucket_for(arena, stats->octaves, value);
	else if (stats->count >= 2)
		keep_between(arena, stats, value);
	widen(stats, value, value, at);
	stats->count++;
	stats->total += value;
	stats->squares += (double)value * (double)value;
}

void stats_merge(struct arena *arena, struct ktr_stats *into, const struct ktr_stats *from)
{
	if (is_exact(from)) {
		for (uint64_t i = 0; i < from->count; i++)
			stats_add(arena, into, value_at(from, i), from->max_at);
		return;
	}
	if (is_exact(into))
		switch_to_buckets(arena, into, from->min);
	for (unsigned octave = 0; octave < OCTAVES; octave++)
		for (unsigned bucket = 0; from->octaves[octave] && bucket < STATS_BUCKETS; bucket++)
			*bucket_for(arena, into->octaves, middle_of(octave, bucket)) +=
				count_in(from, octave, bucket);
	widen(into, from->min, from->max, from->max_at);
	into->count += from->count;
	into->total += from->total;
	into->squares += from->squares;
}

void stats_clear(struct arena *arena, struct ktr_stats *stats)
{
	for (unsigned octave = 0; !is_exact(stats) && octave < OCTAVES; octave++)
		arena_release(arena, stats->octaves[octave], STATS_BUCKETS * sizeof(uint64_t));
	arena_release(arena, stats->between,
		      is_exact(stats) ? room_for(stats->count) : OCTAVES * sizeof(*stats->octaves));
	*stats = (struct ktr_stats){0};
}

static bool is_sorted(const struct ktr_stats *stats)
{
	for (uint64_t i = 3; i < stats->count; i++)
		if (stats->between[i - 3] > stats->between[i - 2])
			return false;
	return true;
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
	if (is_exact(stats)) {
		if (!is_sorted(stats))
			qsort(stats->between, stats->count - 2, sizeof(uint64_t), compare_u64);
		return value_at(stats, rank - 1);
	}
	for (unsigned octave = 0; octave < OCTAVES; octave++)
		for (unsigned bucket = 0; stats->octaves[octave] && bucket < STATS_BUCKETS;
		     bucket++)
			if ((seen += count_in(stats, octave, bucket)) >= rank)
				return MIN(MAX(middle_of(octave, bucket), stats->min), stats->max);
	return stats->max;
}

void stats_count_by_power(const struct ktr_stats *stats, uint64_t counts[STATS_POWERS])
{
	memset(counts, 0, STATS_POWERS * sizeof(*counts));
	for (uint64_t i = 0; is_exact(stats) && i < stats->count; i++)
		counts[bit_length(value_at(stats, i))]++;
	for (unsigned octave = 0; !is_exact(stats) && octave < OCTAVES; octave++)
		for (unsigned bucket = 0; stats->octaves[octave] && bucket < STATS_BUCKETS;
		     bucket++)
			counts[bit_length(middle_of(octave, bucket))] +=
				count_in(stats, octave, bucket);
}
