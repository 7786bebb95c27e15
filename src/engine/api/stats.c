/* <ktr/table.h>: statistics. */
#include "engine/run.h"

#include "result/histogram.h"

void ktr_stats_add(struct ktr_run *run, struct ktr_stats **stats, uint64_t ns, uint64_t at_ns)
{
	if (unlikely(!*stats))
		*stats = arena_new(run->arena, struct ktr_stats);
	stats_add(run->arena, *stats, ns, at_ns);
}

uint64_t ktr_stats_count(const struct ktr_stats *stats)
{
	return stats ? stats->count : 0;
}

uint64_t ktr_stats_total(const struct ktr_stats *stats)
{
	return stats ? stats->total : 0;
}

uint64_t ktr_stats_max_at(const struct ktr_stats *stats)
{
	return stats ? stats->max_at : 0;
}

uint64_t ktr_stats_percentile(const struct ktr_stats *stats, unsigned per_mille)
{
	return stats ? stats_percentile(stats, per_mille) : 0;
}

uint64_t ktr_stats_at_rank(const struct ktr_stats *stats, uint64_t rank)
{
	if (!ktr_stats_count(stats))
		return 0;
	return rank > 1 ? stats_at_rank(stats, rank) : stats->min;
}

void ktr_stats_merge(struct ktr_run *run, struct ktr_stats **into, const struct ktr_stats *from)
{
	if (!from)
		return;
	if (!*into)
		*into = arena_new(run->arena, struct ktr_stats);
	stats_merge(run->arena, *into, from);
}

void ktr_stats_buckets(const struct ktr_stats *stats,
		       void (*bucket)(void *context, uint64_t from_ns, uint64_t to_ns,
				      uint64_t count),
		       void *context)
{
	uint64_t counts[STATS_POWERS], left = ktr_stats_count(stats);

	if (left)
		stats_count_by_power(stats, counts);
	for (size_t power = 0; left && power < STATS_POWERS; left -= counts[power++])
		if (counts[power] || left < stats->count)
			bucket(context, power ? 1ULL << (power - 1) : 0,
			       power < 64 ? 1ULL << power : UINT64_MAX, counts[power]);
}
