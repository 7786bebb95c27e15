/* Packets, their compression, and what they refer to by number. */
#include "config.h"
#include "render/deflate.h"
#include "render/perfetto/parts.h"

#define TRACE_PACKET 1
#define ENTRY_ID 1
#define ENTRY_TEXT 2
#define DEFAULTS_PERF_SAMPLE 12
#define PERF_TIMEBASE 1
#define TIMEBASE_NAME 10

/* Perfetto takes the last thread that a sequence describes for the writer of all its events. */
enum sequence {
	MAIN_SEQUENCE = 1,
	DESCRIPTOR_SEQUENCE,
};

enum sequence_flag {
	STATE_CLEARED = 1,
	NEEDS_STATE = 2,
};

/* The fields of InternedData. */
static const uint32_t lists[INTERNED_KINDS] = {
	[INTERNED_CATEGORY] = 1, [INTERNED_NAME] = 2,     [INTERNED_DETAIL] = 3,
	[INTERNED_FUNCTION] = 5, [INTERNED_PATH] = 17,    [INTERNED_BUILD_ID] = 16,
	[INTERNED_PLACE] = 26,   [INTERNED_MAPPING] = 19, [INTERNED_FRAME] = 6,
	[INTERNED_STACK] = 7,
};

/* This packet is not compressed, so that the file is recognised. */
void packets_start(struct perfetto *perfetto, const char *sampled)
{
	struct buffer *out = &perfetto->outlet->text;
	size_t packet = proto_open(out, TRACE_PACKET);

	proto_number(out, PACKET_SEQUENCE, MAIN_SEQUENCE);
	proto_number(out, PACKET_SEQUENCE_FLAGS, STATE_CLEARED);
	if (sampled) {
		size_t defaults = proto_open(out, PACKET_DEFAULTS);
		size_t sample = proto_open(out, DEFAULTS_PERF_SAMPLE);
		size_t timebase = proto_open(out, PERF_TIMEBASE);

		proto_text(out, TIMEBASE_NAME, bytes_of(sampled));
		proto_close(out, timebase);
		proto_close(out, sample);
		proto_close(out, defaults);
	}
	proto_close(out, packet);
}

struct packet packet_open(struct perfetto *perfetto, uint64_t ts, enum packet_field field)
{
	struct buffer *out = &perfetto->packets;
	size_t start = proto_open(out, TRACE_PACKET);

	if (ts != NO_TIME)
		proto_number(out, PACKET_TIMESTAMP, ts);
	if (field == PACKET_TRACK_DESCRIPTOR) {
		proto_number(out, PACKET_SEQUENCE, DESCRIPTOR_SEQUENCE);
	} else {
		proto_number(out, PACKET_SEQUENCE, MAIN_SEQUENCE);
		proto_number(out, PACKET_SEQUENCE_FLAGS, NEEDS_STATE);
	}
	return (struct packet){start, proto_open(out, field)};
}

void packet_close(struct perfetto *perfetto, struct packet packet)
{
	proto_close(&perfetto->packets, packet.message);
	proto_close(&perfetto->packets, packet.start);
}

bool packets_flush(struct perfetto *perfetto)
{
	struct buffer *out = &perfetto->outlet->text;
	struct bytes packets = buffer_bytes(&perfetto->packets);

	out->failed |= perfetto->packets.failed;
	perfetto->packets.size = 0;
	if (HAVE_ZLIB && packets.size) {
		size_t packet = proto_open(out, TRACE_PACKET);
		size_t compressed = proto_open(out, PACKET_COMPRESSED);

		add_deflated(out, packets, FRAME_ZLIB);
		proto_close(out, compressed);
		proto_close(out, packet);
	} else {
		buffer_add(out, packets.data, packets.size);
	}
	return outlet_flush(perfetto->outlet);
}

bool packets_flush_if_full(struct perfetto *perfetto)
{
	return likely(perfetto->packets.size < OUTLET_CHUNK) ? !perfetto->outlet->write_error
							     : packets_flush(perfetto);
}

struct entry entry_open(struct perfetto *perfetto, enum interned kind, const void *thing)
{
	struct map *ids = &perfetto->interned[kind];
	uintptr_t id = ids->count + 1;
	struct packet packet = packet_open(perfetto, NO_TIME, PACKET_INTERNED_DATA);
	struct entry entry = {packet, proto_open(&perfetto->packets, lists[kind]), id};

	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the map's value is a mere number */
	arena_require(perfetto->arena, map_put(ids, (uintptr_t)thing, (void *)id));
	proto_number(&perfetto->packets, ENTRY_ID, id);
	return entry;
}

uint64_t entry_close(struct perfetto *perfetto, struct entry entry)
{
	proto_close(&perfetto->packets, entry.start);
	packet_close(perfetto, entry.packet);
	return entry.id;
}

uint64_t intern_text(struct perfetto *perfetto, enum interned kind, const char *text)
{
	uint64_t id = interned_id(perfetto, kind, text);

	if (likely(id))
		return id;
	struct entry entry = entry_open(perfetto, kind, text);

	proto_text(&perfetto->packets, ENTRY_TEXT, bytes_of(text));
	return entry_close(perfetto, entry);
}
