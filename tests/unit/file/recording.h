/* A seeded .ktr recording of several lanes, in which each event says which one it is. */
#pragma once

#include <fcntl.h>
#include <sys/mman.h>

#include "../harness.h"
#include "base/io.h"
#include "file/sink.h"
#include "stream/merge.h"

#define LANES 6
#define EVENT_ID 7

struct event {
	uint64_t ts;
	uint32_t lane, number; /* within its lane */
	uint64_t block_end;    /* in the file */
};

struct recording {
	struct buffer file;
	ARRAY(struct event) lanes[LANES];
	size_t events;
};

static inline void recording_free(struct recording *recording)
{
	buffer_free(&recording->file);
	for (size_t lane = 0; lane < LANES; lane++)
		array_free(&recording->lanes[lane]);
}

static inline void write_formats(struct sink *sink)
{
	CLEANUP(meta_free) struct meta meta = {.abi.long_size = 8};
	struct error err;

	REQUIRE(meta_buffer(&meta, 1));
	REQUIRE(!catalog_add(&meta.catalog, "test", bytes_of("name: mark\nID: 7\n"), meta.abi,
			     &err));
	REQUIRE(!sink_meta(sink, &meta, &err));
}

/* Times often tie, within a lane and between lanes. Returns the lane's next time. */
static inline uint64_t write_lane(struct recording *recording, struct sink *sink, uint32_t lane,
				  uint64_t ts, uint64_t *seed)
{
	CLEANUP(batch_free) struct batch batch = {.buffer = lane / 3, .cpu = lane % 3 * 5};
	size_t first = recording->lanes[lane].count;
	struct error err;

	for (size_t count = 1 + next_random(seed) % 30; count--; recording->events++) {
		uint32_t payload[] = {EVENT_ID, lane, recording->lanes[lane].count};

		REQUIRE(array_add(&recording->lanes[lane], (struct event){ts, lane, payload[2]}));
		REQUIRE(batch_add_copy(&batch, &(struct record){.ts = ts,
								.data = (char *)payload,
								.size = sizeof(payload),
								.kind = EVENT_ID}));
		ts += next_random(seed) % (2 + lane * lane);
	}
	REQUIRE(!sink_batch(sink, &batch, &err));
	for (size_t i = first; i < recording->lanes[lane].count; i++)
		recording->lanes[lane].items[i].block_end = sink->bytes_written;
	return ts;
}

static inline void make_recording(struct recording *recording, size_t blocks, uint64_t *seed)
{
	AUTO(close) int fd = memfd_create("recording", 0);
	struct error err;
	AUTO(sink_free) struct sink *sink = ktr_sink_open(fd, &err);
	uint64_t next[LANES];

	REQUIRE(sink);
	write_formats(sink);
	for (size_t lane = 0; lane < LANES; lane++)
		next[lane] = 1000 + next_random(seed) % 100;
	while (blocks--) {
		uint32_t lane = next_random(seed) % LANES;
		uint64_t earliest = next[lane] =
			write_lane(recording, sink, lane, next[lane], seed);

		for (size_t i = 0; i < LANES; i++)
			earliest = MIN(earliest, next[i]);
		if (next_random(seed) % 3 == 0)
			REQUIRE(!sink_watermark(sink, earliest, &err));
	}
	REQUIRE(!sink_finish(sink, &err));
	size_t size = sink->bytes_written;

	REQUIRE(pread_all(fd, buffer_extend(&recording->file, size), size, 0) == (ssize_t)size);
}

/* NULL if it is refused. The bytes must fit a pipe. */
static inline struct source *open_bytes(struct bytes bytes, bool as_pipe)
{
	int ends[2] = {-1, -1};
	struct error err;

	if (as_pipe)
		REQUIRE(!pipe2(ends, O_NONBLOCK));
	else
		ends[0] = dup(ends[1] = memfd_create("copy", 0));
	REQUIRE(!write_all(ends[1], bytes.data, bytes.size));
	close(ends[1]);
	return source_open_fd(ends[0], SOURCE_ONCE, &err);
}

/* The recording's event that the item is, or NULL if it is none of them. */
static inline const struct event *event_of(const struct recording *recording,
					   const struct item *item)
{
	uint32_t payload[3];

	if (item->record.size != sizeof(payload))
		return NULL;
	memcpy(payload, item->record.data, sizeof(payload));
	uint32_t lane = item->buffer * 3 + item->cpu / 5;

	if (payload[0] != EVENT_ID || payload[1] != lane || lane >= LANES ||
	    payload[2] >= recording->lanes[lane].count)
		return NULL;
	const struct event *event = &recording->lanes[lane].items[payload[2]];

	return event->ts == item->ts ? event : NULL;
}
