/* A trace in memory, and its way into and out of a trace.dat. */
#pragma once

#include <stdio.h>
#include <sys/mman.h>

#include "../harness.h"
#include "base/io.h"
#include "file/readers.h"
#include "file/sink.h"

#define SAMPLE_BUFFERS 2
#define SAMPLE_CPUS 3
#define SAMPLE_LANES (SAMPLE_BUFFERS * SAMPLE_CPUS)
#define SAMPLE_EVENT 7

struct sample {
	struct meta meta;
	struct batch lanes[SAMPLE_LANES];
};

static inline void sample_free(struct sample *sample)
{
	meta_free(&sample->meta);
	for (int i = 0; i < SAMPLE_LANES; i++)
		batch_free(&sample->lanes[i]);
}

static inline void sample_start(struct sample *sample, struct abi abi)
{
	static const char format[] =
		"name: blob\nID: 7\nformat:\n"
		"\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
		"print fmt: \"\"\n";
	struct error err;

	*sample = (struct sample){.meta.abi = abi};
	REQUIRE(!catalog_add(&sample->meta.catalog, "test", bytes_of(format), abi, &err));
	REQUIRE(meta_buffer(&sample->meta, SAMPLE_BUFFERS - 1));
	for (int i = 0; i < SAMPLE_LANES; i++)
		sample->lanes[i] =
			(struct batch){.buffer = i / SAMPLE_CPUS, .cpu = i % SAMPLE_CPUS};
}

/* The payload follows from the time, and compresses somewhat. */
static inline void sample_add(struct sample *sample, int lane, uint64_t ts, uint32_t size)
{
	CLEANUP(buffer_free) struct buffer payload = {0};
	uint64_t seed = ts;

	buffer_put_uint(&payload, SAMPLE_EVENT, 2, sample->meta.abi.big_endian);
	while (payload.size < size)
		buffer_put_uint(&payload, next_random(&seed) % 4, 2, false);

	struct record record = {.ts = ts, .data = payload.data, .size = size, .kind = SAMPLE_EVENT};

	REQUIRE(batch_add_copy(&sample->lanes[lane], &record));
}

/* Returns a file in memory. */
static inline int sample_write(struct sample *sample, int version)
{
	int fd = memfd_create("sample", 0);
	struct error err;
	AUTO(sink_free) struct sink *sink = dat_sink_open(fd, version, &err);

	REQUIRE(sink && !sink_meta(sink, &sample->meta, &err));
	for (int i = 0; i < SAMPLE_LANES; i++)
		REQUIRE(!sink_batch(sink, &sample->lanes[i], &err));
	REQUIRE(!sink_finish(sink, &err));
	CHECK_NUMBER(sink->bytes_written, lseek(fd, 0, SEEK_END));
	return fd;
}

/* Leaves `fd` to the caller. NULL if the file is refused. */
static inline struct source *sample_open(int fd)
{
	struct error err;
	struct source *source = dat_source_open(fd, lseek(fd, 0, SEEK_END), &err);

	if (source)
		source->fd = -1;
	return source;
}

/* Collects the records in the lanes of `into`. False if a batch broke the horizon's promise. */
static inline bool sample_read(struct source *source, struct sample *into)
{
	CLEANUP(batch_free) struct batch batch = {0};
	uint64_t horizon = 0, promised = 0;
	bool kept_promise = true;
	struct error err;
	int result;

	while ((result = source_next(source, &batch, &horizon, &err)) > 0) {
		size_t lane = (batch.buffer * SAMPLE_CPUS + batch.cpu) % SAMPLE_LANES;

		kept_promise &= !batch.records.count || batch.records.items[0].ts >= promised;
		promised = MAX(promised, horizon);
		array_each (record, &batch.records)
			if (!batch_add_copy(&into->lanes[lane], record))
				return false;
	}
	REQUIRE(result == 0);
	return kept_promise;
}

static inline bool same_record(const struct record *a, const struct record *b)
{
	if (a->kind != b->kind || a->ts != b->ts)
		return false;
	return record_is_event(a) ? a->size == b->size && !memcmp(a->data, b->data, a->size)
				  : a->lost == b->lost;
}

static inline bool same_records(const struct sample *a, const struct sample *b)
{
	for (int lane = 0; lane < SAMPLE_LANES; lane++) {
		const struct batch *left = &a->lanes[lane], *right = &b->lanes[lane];

		if (left->records.count != right->records.count)
			return false;
		for (size_t i = 0; i < left->records.count; i++)
			if (!same_record(&left->records.items[i], &right->records.items[i]))
				return false;
	}
	return true;
}
