/* A whole trace in time order, each event with its format and its task. */
#pragma once

#include "stream/merge.h"
#include "stream/select.h"

struct stream {
	struct source *source;
	struct merge merge;
	struct tasks tasks;
	struct selector selector; /* for the reader to apply: an analysis needs all the events */
	uint8_t *kinds;           /* that the source is asked for; NULL for all */
	bool has_started;
	bool stops_at_window;
	uint64_t start;                  /* of the trace, once it has started */
	uint64_t unreadable;             /* events left out because the trace lacks their format */
	struct traceevent *text_plugins; /* for whoever prints its events; NULL for none */
};

/* The stream must not move, and is to be closed even if this fails. */
int stream_open(struct stream *stream, struct source *source, const struct selection *selection,
		struct error *err);
/* Lets the source skip other kinds than these, which are by event id; NULL for all. */
int stream_want(struct stream *stream, const bool *kinds, enum want want, struct error *err);
/* Takes one kind out of those given to stream_want(), at any time. */
void stream_unwant(struct stream *stream, const struct format *format);
/* Lets the source skip what the selection rules out, for a reader that wants nothing else. */
int stream_narrow(struct stream *stream, struct error *err);
/* For stream_next(): goes on from whatever merge_next() gave. */
int stream_go_on(struct stream *stream, int got, struct item *item, struct error *err);

/* Returns 1, or 0 at the end, or -1. */
static ALWAYS_INLINE int stream_next(struct stream *stream, struct item *item, struct error *err)
{
	int got = merge_next(&stream->merge, item, err);

	if (unlikely(got <= 0 || !stream->has_started))
		return stream_go_on(stream, got, item, err);
	item->format = catalog_get(&stream->source->meta.catalog, item->record.kind);
	if (unlikely(!item->format))
		return stream_go_on(stream, got, item, err);
	return likely(tasks_note(&stream->tasks, item)) ? 1 : fail_memory(err);
}

/* When the recording ended, once the stream has. */
uint64_t stream_end(const struct stream *stream);
/* Leaves the source open. */
void stream_close(struct stream *stream);
