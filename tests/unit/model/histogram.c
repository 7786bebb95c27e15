/* The histogram against a sorted list of the same values. */
#include "result/histogram.h"

#include "../harness.h"
#include "base/util.h"

#define MOST_VALUES 3000
#define ROUNDS 200
#define PARTS 4

struct sample {
	uint64_t values[MOST_VALUES];
	size_t count;
};

/* Narrow or wide, few or many, with the edges of the buckets among them. */
static void draw(struct sample *sample, uint64_t *seed)
{
	unsigned bits = 1 + next_random(seed) % 52, spread = 1 + next_random(seed) % bits;

	sample->count = 1 + next_random(seed) % (next_random(seed) % 2 ? MOST_VALUES : 600);
	for (size_t i = 0; i < sample->count; i++) {
		uint64_t power = 1ULL << (bits - next_random(seed) % spread);

		sample->values[i] = next_random(seed) % 8 ? next_random(seed) % power
							  : power - next_random(seed) % 2;
	}
}

static int by_value(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void check_against(const struct ktr_stats *stats, struct sample *sample)
{
	uint64_t total = 0, by_power[STATS_POWERS] = {0}, counted[STATS_POWERS];
	uint64_t at_max = sample->values[stats->max_at];

	qsort(sample->values, sample->count, sizeof(*sample->values), by_value);
	for (size_t i = 0; i < sample->count; i++) {
		total += sample->values[i];
		by_power[sample->values[i] ? 64 - __builtin_clzll(sample->values[i]) : 0]++;
	}
	CHECK_NUMBER(stats->count, sample->count);
	CHECK_NUMBER(stats->total, total);
	CHECK_NUMBER(stats->min, sample->values[0]);
	CHECK_NUMBER(stats->max, sample->values[sample->count - 1]);
	CHECK_NUMBER(at_max, stats->max);
	stats_count_by_power(stats, counted);
	CHECK(!memcmp(counted, by_power, sizeof(counted)));
	for (unsigned per_mille = 9; per_mille <= 999; per_mille += 9) {
		uint64_t exact = sample->values[(sample->count * per_mille + 999) / 1000 - 1];
		uint64_t given = stats_percentile(stats, per_mille);

		REQUIRE(MAX(given, exact) - MIN(given, exact) <= exact / 100);
	}
}

/* Values go to `part_count` histograms, of very different sizes, which are then merged. */
static void check_random_samples(size_t part_count)
{
	struct error err;
	struct sample sample;
	uint64_t seed = part_count;

	for (int round = 0; round < ROUNDS; round++) {
		struct arena arena = {.err = &err};
		struct ktr_stats parts[PARTS] = {0};

		draw(&sample, &seed);
		for (size_t i = 0; i < sample.count; i++) {
			size_t part = __builtin_ctzll(next_random(&seed) | 1ULL << 63);

			stats_add(&arena, &parts[(part + round) % part_count], sample.values[i], i);
		}
		for (size_t part = 1; part < part_count; part++)
			stats_merge(&arena, &parts[0], &parts[part]);
		check_against(&parts[0], &sample);
		arena_free(&arena);
	}
}

static void percentiles_are_within_one_percent(void)
{
	check_random_samples(1);
}

static void merging_loses_nothing(void)
{
	check_random_samples(PARTS);
}

static void extremes_have_buckets(void)
{
	struct error err;
	struct arena arena = {.err = &err};
	struct ktr_stats stats = {0};

	for (int i = 0; i < 1000; i++)
		stats_add(&arena, &stats, i % 2 ? UINT64_MAX : 0, 0);
	CHECK_NUMBER(stats_percentile(&stats, 500), 0);
	CHECK(stats_percentile(&stats, 900) >= UINT64_MAX / 100 * 99);
	CHECK_NUMBER(stats_percentile(&stats, 1000), UINT64_MAX);
	arena_free(&arena);
}

const struct test_case cases[] = {
	CASE(percentiles_are_within_one_percent),
	CASE(merging_loses_nothing),
	CASE(extremes_have_buckets),
	{0},
};
