/* The recent past of a recording under way: its events, and all that is needed to read them. */
#pragma once

#include "session/flight/block_ring.h"

struct window_settings {
	uint64_t length_ns; /* 0 for as much as fits */
	uint64_t capacity;  /* for the packed events */
	/* On the recording's thread, once all that is older than `ts` is in the window. */
	void (*on_watermark)(void *context, uint64_t ts);
	void *context;
};

struct window;

/* NULL when out of memory. */
struct window *window_new(const struct window_settings *settings);
/* After its sink has been freed. */
void window_free(struct window *window);
/* What fills it; there is one. The trace also goes on to `fd`, unless that is -1. */
struct sink *window_open_sink(struct window *window, int fd, struct error *err);

/* The time on the trace's clock, or the end of the recording once that has come. */
uint64_t window_now(struct window *window);

/* A stretch of the window, copied so that the recording can go on. A zeroed one may be closed. */
struct snapshot {
	uint64_t from, to; /* inclusive; as asked, then narrowed to what is held whole */
	bool lacks_room;   /* `from` had to be moved, since the capacity was reached */
	struct source *events;
	struct source *mappings; /* those stated shortly before `from`; it has no formats */
};

/* For any thread. `to` must have been passed by a watermark, unless the recording has ended. */
int window_snapshot(struct window *window, struct snapshot *snapshot, struct error *err);
void snapshot_close(struct snapshot *snapshot);
