/*
 * Slices, instants and counters, as track events.
 *
 * A slice is a begin and an end, and of two begins at one time the first in the file is the outer.
 * But an outer slice arrives later, so the begin of each first slice within another is held back.
 */
#include "render/nesting.h"
#include "render/perfetto/parts.h"

#define MOST_HELD_BYTES (32 << 10)

enum event_field {
	EVENT_CATEGORY = 3,
	EVENT_DETAIL = 4,
	EVENT_TYPE = 9,
	EVENT_NAME = 10,
	EVENT_TRACK = 11,
	EVENT_VALUE = 44,
};

enum event_type {
	TYPE_BEGIN = 1,
	TYPE_END,
	TYPE_INSTANT,
	TYPE_COUNTER,
};

enum detail_field {
	DETAIL_NAME = 1,
	DETAIL_NUMBER = 4,
	DETAIL_TEXT = 6,
};

/* The packets of one time: a slice's begin, and those of the slices that start with it. */
struct held {
	struct extent slice;
	uint32_t depth;
	char *packets;
	size_t size;
};

/* A further track of the same name, for slices that overlap. Viewers draw them as one. */
struct lane {
	uint64_t uuid, free_from;
};

struct line {
	uint64_t parent; /* the uuid of its thread or process, or 0 */
	uint64_t uuid;   /* for what nests, and for values; 0 until needed */
	struct nesting nesting;
	ARRAY(struct held) held;  /* outermost first */
	ARRAY(struct lane) lanes; /* by `free_from` */
};

static const char *title_of(struct arena *arena, const struct track *track)
{
	const char *kind = track_kind_name(track->kind);

	if (track->kind == TRACK_IO)
		return arena_format(arena, "%s %s", kind, track->name);
	if (track->kind > TRACK_IO)
		return *track->name ? track->name : kind;
	if (track->pid)
		return arena_format(arena, "%s %d", kind, track->pid);
	return arena_format(arena, "CPU %u %s%s", track->cpu,
			    track_is_of_thread(track) ? "idle " : "", kind);
}

static uint64_t describe(struct perfetto *perfetto, const struct line *line,
			 const struct track *track)
{
	struct buffer *out = &perfetto->packets;
	struct packet packet = packet_open(perfetto, NO_TIME, PACKET_TRACK_DESCRIPTOR);

	proto_number(out, DESCRIPTOR_UUID, ++perfetto->last_uuid);
	proto_text(out, DESCRIPTOR_NAME, bytes_of(title_of(perfetto->arena, track)));
	if (line->parent)
		proto_number(out, DESCRIPTOR_PARENT, line->parent);
	if (track->kind == TRACK_COUNTER)
		proto_close(out, proto_open(out, DESCRIPTOR_COUNTER));
	packet_close(perfetto, packet);
	return perfetto->last_uuid;
}

static struct line *line_of(struct perfetto *perfetto, const struct track_row *row)
{
	const struct track *track = row->track;
	struct line *line = map_get(&perfetto->lines, track->number);

	if (likely(line))
		return line;
	line = arena_map_add(perfetto->arena, &perfetto->lines, track->number, sizeof(*line));
	if (track->pid > 0)
		line->parent =
			track_is_of_thread(track)
				? thread_uuid(perfetto, thread_of_track(perfetto, track, row->end))
				: process_uuid(perfetto, track->pid, row->end);
	return line;
}

static uint64_t own_uuid(struct perfetto *perfetto, struct line *line, const struct track *track)
{
	if (unlikely(!line->uuid))
		line->uuid = describe(perfetto, line, track);
	return line->uuid;
}

/* A row's texts by their numbers. */
struct caption {
	uint64_t category, name;
	struct named_value details[3];
	uint64_t detail_names[3];
};

static void make_caption(struct perfetto *perfetto, const struct track_row *row,
			 struct caption *caption)
{
	caption->category =
		intern_text(perfetto, INTERNED_CATEGORY, track_kind_name(row->track->kind));
	caption->name = intern_text(perfetto, INTERNED_NAME, *row->name ? row->name : "(no name)");
	caption->details[0] = row->details[0];
	caption->details[1] = row->details[1];
	caption->details[2].name = NULL;
	if (row->place)
		caption->details[2] =
			(struct named_value){"in", VALUE_TEXT, .text = bytes_of(row->place)};
	for (size_t i = 0; i < COUNT_OF(caption->details); i++)
		caption->detail_names[i] =
			caption->details[i].name
				? intern_text(perfetto, INTERNED_DETAIL, caption->details[i].name)
				: 0;
}

static void write_caption(struct buffer *out, const struct caption *caption)
{
	proto_number(out, EVENT_CATEGORY, caption->category);
	proto_number(out, EVENT_NAME, caption->name);
	for (size_t i = 0; i < COUNT_OF(caption->details); i++) {
		const struct named_value *detail = &caption->details[i];

		if (!detail->name)
			continue;
		size_t start = proto_open(out, EVENT_DETAIL);

		proto_number(out, DETAIL_NAME, caption->detail_names[i]);
		if (detail->type == VALUE_TEXT)
			proto_text(out, DETAIL_TEXT, detail->text);
		else
			proto_number(out, DETAIL_NUMBER, detail->number);
		proto_close(out, start);
	}
}

static struct packet open_event(struct perfetto *perfetto, enum event_type type, uint64_t uuid,
				uint64_t ts)
{
	struct packet packet = packet_open(perfetto, ts, PACKET_TRACK_EVENT);

	proto_number(&perfetto->packets, EVENT_TYPE, type);
	proto_number(&perfetto->packets, EVENT_TRACK, uuid);
	return packet;
}

/* An end has no caption. */
static void write_event(struct perfetto *perfetto, enum event_type type, uint64_t uuid, uint64_t ts,
			const struct caption *caption)
{
	struct packet packet = open_event(perfetto, type, uuid, ts);

	if (caption)
		write_caption(&perfetto->packets, caption);
	packet_close(perfetto, packet);
}

/* Takes the lane that came free last before the slice, which makes for the fewest lanes. */
static void write_on_lane(struct perfetto *perfetto, struct line *line, const struct track_row *row,
			  const struct caption *caption)
{
	size_t usable = 0, count = line->lanes.count;

	for (size_t busy = count; usable < busy;) {
		size_t middle = usable + (busy - usable) / 2;

		if (line->lanes.items[middle].free_from <= row->start)
			usable = middle + 1;
		else
			busy = middle;
	}
	struct lane *lanes = line->lanes.items;
	struct lane lane = {usable ? lanes[usable - 1].uuid : describe(perfetto, line, row->track),
			    MAX(row->end, count ? lanes[count - 1].free_from : 0)};

	if (usable) {
		memmove(lanes + usable - 1, lanes + usable, (count - usable) * sizeof(*lanes));
		line->lanes.count--;
	}
	*arena_push(perfetto->arena, &line->lanes) = lane;
	write_event(perfetto, row->kind == ROW_SLICE ? TYPE_BEGIN : TYPE_INSTANT, lane.uuid,
		    row->start, caption);
	if (row->kind == ROW_SLICE)
		write_event(perfetto, TYPE_END, lane.uuid, row->end, NULL);
}

static void release(struct perfetto *perfetto, struct held *held)
{
	buffer_add(&perfetto->packets, held->packets, held->size);
	arena_release(perfetto->arena, take(held->packets), held->size);
	held->size = 0;
}

/* Takes back the packets from `start` on, if the slice is the first at its depth. */
static void hold(struct perfetto *perfetto, struct line *line, struct held held, size_t start)
{
	struct buffer *out = &perfetto->packets;
	size_t count = line->held.count;

	held.size = out->size - start;
	if (!held.depth || out->failed || held.size > MOST_HELD_BYTES ||
	    (count && line->held.items[count - 1].depth == held.depth))
		return;
	held.packets =
		memcpy(arena_alloc(perfetto->arena, held.size), out->data + start, held.size);
	out->size = start;
	*arena_push(perfetto->arena, &line->held) = held;
}

/* Whether it lies within the added slice, or is a neighbour that has no length and the same start.
 */
static bool is_settled_by(const struct held *held, const struct held *added)
{
	return held->depth > added->depth ||
	       (held->slice.start >= added->slice.start &&
		(held->depth == added->depth || held->slice.end > added->slice.start));
}

/* False if a slice within it has the same start, and is already written. */
static bool write_nested(struct perfetto *perfetto, struct line *line, struct held added,
			 const struct caption *caption)
{
	struct held *held = line->held.items;
	size_t end = line->held.count, first = end;
	bool holds_inner = false;

	while (first && is_settled_by(&held[first - 1], &added))
		first--;
	for (size_t i = first; i < end; i++) {
		holds_inner |= held[i].slice.start == added.slice.start;
		if (held[i].slice.start != added.slice.start)
			release(perfetto, &held[i]);
	}
	line->held.count = first;
	if (line->nesting.shares_start && !holds_inner)
		return false;
	size_t start = perfetto->packets.size;

	/* A neighbour of no length comes before it. */
	for (size_t i = first; i < end; i++)
		if (held[i].depth <= added.depth && held[i].slice.end == added.slice.start)
			release(perfetto, &held[i]);
	write_event(perfetto, TYPE_BEGIN, line->uuid, added.slice.start, caption);
	for (size_t i = first; i < end; i++)
		release(perfetto, &held[i]);
	if (added.slice.end == added.slice.start)
		write_event(perfetto, TYPE_END, line->uuid, added.slice.end, NULL);
	hold(perfetto, line, added, start);
	if (added.slice.end != added.slice.start)
		write_event(perfetto, TYPE_END, line->uuid, added.slice.end, NULL);
	return true;
}

void slices_add(struct perfetto *perfetto, const struct track_row *row)
{
	struct line *line = line_of(perfetto, row);
	struct held added = {.depth = row->depth};
	struct caption caption;

	if (row->kind == ROW_VALUE) {
		struct packet packet = open_event(perfetto, TYPE_COUNTER,
						  own_uuid(perfetto, line, row->track), row->start);

		proto_double(&perfetto->packets, EVENT_VALUE, row->value);
		packet_close(perfetto, packet);
		return;
	}
	make_caption(perfetto, row, &caption);
	if (row->track->kind >= TRACK_IO) {
		write_on_lane(perfetto, line, row, &caption);
		return;
	}
	uint64_t uuid = own_uuid(perfetto, line, row->track);

	if (row->kind == ROW_INSTANT)
		write_event(perfetto, TYPE_INSTANT, uuid, row->start, &caption);
	else if (!nesting_add(perfetto->arena, &line->nesting, row, &added.slice) ||
		 !write_nested(perfetto, line, added, &caption))
		write_on_lane(perfetto, line, row, &caption);
}

void slices_finish(struct perfetto *perfetto)
{
	map_each (slot, &perfetto->lines) {
		struct line *line = slot->value;

		array_each (held, &line->held)
			release(perfetto, held);
		packets_flush_if_full(perfetto);
	}
}
