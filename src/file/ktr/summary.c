#include "file/ktr/summary.h"

void summary_encode(const struct summary *summary, struct buffer *out)
{
	const struct lane_census *lane = &summary->lane;
	const uint64_t numbers[] = {
		summary->buffer,
		summary->cpu,
		summary->ordinal,
		summary->start_ts,
		lane->events,
		lane->first_ts - summary->start_ts,
		lane->last_ts - lane->first_ts,
		lane->lost,
		lane->uncounted_holes,
		lane->starts_with_loss,
	};

	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		buffer_put_varint(out, numbers[i]);
	buffer_put_counted(out, summary->kinds);
	buffer_put_varint(out, summary->news);
	buffer_put_varint(out, summary->rare_count);
}

static bool next_kind(struct cursor *kinds, uint32_t *kind, uint64_t *count)
{
	if (!kinds->left)
		return false;
	*kind = cursor_varint_up_to(kinds, RECORD_KINDS - 1);
	*count = cursor_varint_up_to(kinds, MAX_BLOCK_RECORDS);
	return !kinds->failed;
}

bool summary_decode(struct summary *summary, struct bytes encoded)
{
	struct cursor in = cursor_over(encoded, false);
	struct lane_census *lane = &summary->lane;
	uint64_t count, events = 0;
	uint32_t kind;

	summary->buffer = cursor_varint_up_to(&in, UINT32_MAX);
	summary->cpu = cursor_varint_up_to(&in, UINT32_MAX);
	summary->ordinal = cursor_varint(&in);
	summary->start_ts = cursor_varint(&in);
	lane->events = cursor_varint(&in);
	lane->first_ts = summary->start_ts + cursor_varint(&in);
	lane->last_ts = lane->first_ts + cursor_varint(&in);
	lane->lost = cursor_varint(&in);
	lane->uncounted_holes = cursor_varint_up_to(&in, MAX_BLOCK_RECORDS);
	lane->starts_with_loss = cursor_varint_up_to(&in, 1);
	summary->kinds = cursor_counted(&in);
	summary->news = in.left ? cursor_varint_up_to(&in, NEWS_ANYWHERE) : NEWS_ANYWHERE;
	summary->rare_count = in.left ? cursor_varint_up_to(&in, MAX_BLOCK_RECORDS) : 0;

	struct cursor kinds = cursor_over(summary->kinds, false);

	while (next_kind(&kinds, &kind, &count))
		events += kind < RECORD_LOSS ? count : 0;
	return !in.failed && !kinds.failed && events == lane->events;
}

uint64_t summary_count(const struct summary *summary, uint32_t wanted)
{
	struct cursor kinds = cursor_over(summary->kinds, false);
	uint64_t count;
	uint32_t kind;

	while (next_kind(&kinds, &kind, &count))
		if (kind == wanted)
			return count;
	return 0;
}

bool summary_add_to_census(const struct summary *summary, struct census *census)
{
	struct cursor kinds = cursor_over(summary->kinds, false);
	struct lane_census lane = summary->lane;
	uint64_t count;
	uint32_t kind;

	while (next_kind(&kinds, &kind, &count))
		if (kind < RECORD_LOSS && !census_add_kind(census, kind, count))
			return false;
	/* No fault of this file tells of the damage that it was copied with. */
	lane.uncounted_holes += summary_count(summary, RECORD_DAMAGE);
	return census_add_lane(census, summary->buffer, summary->cpu, &lane);
}

bool summary_has_kinds(const struct summary *summary, struct wanted_kinds wanted, uint32_t count)
{
	struct cursor kinds = cursor_over(summary->kinds, false);
	uint64_t present;
	uint32_t kind;

	while (next_kind(&kinds, &kind, &present))
		if (present > count && reasons_for_kind(wanted, kind))
			return true;
	return false;
}

size_t summary_frames(const struct summary *summary)
{
	struct cursor kinds = cursor_over(summary->kinds, false);
	size_t frames = 1;
	uint64_t count;
	uint32_t kind;

	while (next_kind(&kinds, &kind, &count))
		frames++;
	return frames;
}
