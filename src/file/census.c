#include "file/census.h"

struct lane_census census_of_batch(const struct batch *batch)
{
	struct lane_census lane = {.first_ts = UINT64_MAX};

	array_each (record, &batch->records) {
		if (likely(record_is_event(record))) {
			lane.events++;
			lane.first_ts = MIN(lane.first_ts, record->ts);
			lane.last_ts = MAX(lane.last_ts, record->ts);
		} else if (record->kind == RECORD_LOSS) {
			lane.lost += record->lost;
			lane.uncounted_holes += !record->lost;
			lane.starts_with_loss |= !lane.events;
		}
	}
	if (!lane.events)
		lane.first_ts = 0;
	return lane;
}

bool census_add_lane(struct census *census, uint32_t buffer, uint32_t cpu,
		     const struct lane_census *more)
{
	struct lane_census *lane = map_obtain(&census->lanes, map_pair(buffer, cpu), sizeof(*lane));

	if (!lane)
		return false;
	lane->lost += more->lost;
	lane->uncounted_holes += more->uncounted_holes;
	lane->starts_with_loss |= !lane->events && more->starts_with_loss;
	if (!more->events)
		return true;
	lane->first_ts = lane->events ? MIN(lane->first_ts, more->first_ts) : more->first_ts;
	lane->last_ts = MAX(lane->last_ts, more->last_ts);
	lane->events += more->events;
	census->first_ts = census->events ? MIN(census->first_ts, more->first_ts) : more->first_ts;
	census->last_ts = MAX(census->last_ts, more->last_ts);
	census->events += more->events;
	return true;
}

bool census_add_kind(struct census *census, uint32_t kind, uint64_t count)
{
	if (unlikely(kind >= census->by_kind.count) && !array_at(&census->by_kind, kind))
		return false;
	census->by_kind.items[kind] += count;
	return true;
}

bool census_add_batch(struct census *census, const struct batch *batch)
{
	struct lane_census lane = census_of_batch(batch);

	array_each (record, &batch->records)
		if (record_is_event(record) && !census_add_kind(census, record->kind, 1))
			return false;
	return census_add_lane(census, batch->buffer, batch->cpu, &lane);
}

uint64_t census_lost(const struct census *census, const struct meta *meta, uint64_t lane)
{
	const struct lane_census *marks = map_get(&census->lanes, lane);
	const struct lane_stats *stats = map_get(&meta->lane_stats, lane);
	uint64_t marked = marks ? marks->lost + marks->uncounted_holes : 0;

	return stats ? MAX(marked, stats->overrun) + stats->dropped : marked;
}

void census_free(struct census *census)
{
	array_free(&census->by_kind);
	map_free_values(&census->lanes);
	*census = (struct census){0};
}
