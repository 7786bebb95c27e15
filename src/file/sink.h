/* Where a trace goes: a .ktr file, a trace.dat, or a reader in the same process. */
#pragma once

#include "file/meta.h"

struct sink;

struct sink_ops {
	int (*meta)(struct sink *sink, struct meta *news, struct error *err);
	int (*batch)(struct sink *sink, const struct batch *batch, struct error *err);
	int (*watermark)(struct sink *sink, uint64_t ts, struct error *err);
	int (*finish)(struct sink *sink, struct error *err);
	void (*free)(struct sink *sink);
};

/* The first member of each kind of sink. */
struct sink {
	const struct sink_ops *ops;
	_Atomic uint64_t bytes_written;
	/* Set by a writer that is falling behind: compress less, rather than lose events. */
	_Atomic bool hurry;
};

/* A batch whose payloads add up to about this much compresses well, and reads back cheaply. */
#define SINK_BATCH_BYTES (1 << 20)

/* Neither closes `fd`. A .ktr sink takes calls from several threads, and can write to a pipe. */
struct sink *ktr_sink_open(int fd, struct error *err);
/* Takes all of the bytes, or returns -1 with errno set. It is never called twice at once. */
typedef int byte_writer(void *context, struct bytes bytes);
struct sink *ktr_sink_open_with(byte_writer *write, void *context, struct error *err);
/* `version` is 6 or 7. For one thread. */
struct sink *dat_sink_open(int fd, int version, struct error *err);

/*
 * Adds metadata. The first call comes before any batch, with the ABI, buffers and formats; names
 * and symbols come before the watermark that covers their first use. Later calls bring what is new.
 */
static inline int sink_meta(struct sink *sink, struct meta *news, struct error *err)
{
	return sink->ops->meta(sink, news, err);
}

/* A lane's batches come in order, one at a time. The sink keeps no pointer into them. */
static inline int sink_batch(struct sink *sink, const struct batch *batch, struct error *err)
{
	return sink->ops->batch(sink, batch, err);
}

/* Promises that no later batch, of any lane, holds an event older than `ts`. */
static inline int sink_watermark(struct sink *sink, uint64_t ts, struct error *err)
{
	return sink->ops->watermark(sink, ts, err);
}

/* Makes the file whole. */
static inline int sink_finish(struct sink *sink, struct error *err)
{
	return sink->ops->finish(sink, err);
}

static inline void sink_free(struct sink *sink)
{
	if (sink)
		sink->ops->free(sink);
}
DEFINE_AUTO(struct sink *, sink_free)
