/* Recording: the way into this layer. */
#pragma once

#include "capture/plan.h"
#include "file/sink.h"

struct capture_totals {
	uint64_t elapsed_ns;
	uint64_t events;
	uint64_t lost;        /* of the kernel's events */
	uint64_t lost_stacks; /* and samples, by perf */
	uint64_t bad_pages;
	uint32_t lossy_cpus;
	uint64_t buffer_bytes; /* per CPU */
	bool was_stopped;      /* by `cyclictest -b`, or at timerlat's threshold */
};

/* Tells the caller how far a recording is, a few times a second. */
struct capture_watcher {
	void (*progress)(void *context, const struct capture_totals *totals);
	void *context;
	bool is_live; /* someone is waiting for the events, so flush more often */
};

struct capture;

/* Sets the kernel up, with tracing off and the command held. Blocks the signals of signals.h. */
struct capture *capture_open(const struct plan *plan, const struct warnings *warnings,
			     struct error *err);
/* Writes the first metadata, turns tracing on and lets the command go. */
int capture_start(struct capture *capture, struct sink *sink, struct error *err);
/* Records until the end, and gives the sink all but its finish. Fills `totals` even on failure. */
int capture_run(struct capture *capture, const struct capture_watcher *watcher,
		struct capture_totals *totals, struct error *err);
/* What a latency tracer or hist triggers found, as the kernel prints it; else NULL. */
const char *capture_worst_case(struct capture *capture);
/* The name of its journal if it takes snapshots; else NULL. Both are valid until the close. */
const char *capture_snapshot_owner(const struct capture *capture);
/* Restores the kernel, and ends a command that still runs. Returns its status, or 0 for none. */
int capture_close(struct capture *capture);

/* A dry run. `to_leave` is for `ktr start`. */
int capture_describe(const struct plan *plan, bool to_leave, const struct warnings *warnings,
		     struct buffer *out, struct error *err);
