/* Takes all that some instances hold to a sink: events, then the names that they need. */
#pragma once

#include "capture/capture.h"
#include "capture/ring/readers.h"

/* A zeroed one may be closed. Without tracefs, `top` and `dir` are NULL, and there is no input. */
struct collector {
	const struct tracedir *clock_dir;
	struct task_names *names;
	struct mentions *mentions;
	struct readers *readers;
	struct sink *sink;

	/* Set by collector_init(), and shared with the parts of a recording. */
	struct meta news;
	struct kernel_symbols *symbols;

	struct lane_totals totals;
	struct ids lossy_cpus;
};

/* Puts what is true of this machine into `news`: its ABI, properties and the tracers' formats. */
int collector_init(struct collector *collector, const struct tracedir *top, char **command_line,
		   const struct warnings *warnings, struct error *err);
/* Adds an instance, as it is set up now, to `news` as buffer `index`. NULL on failure. */
struct trace_buffer *collector_describe_buffer(struct collector *collector, uint32_t index,
					       const struct tracedir *dir, struct error *err);
/* Once `news` has all formats, and the tracer is chosen. */
int collector_open(struct collector *collector, const struct tracedir *top,
		   const struct reader_input *inputs, size_t count,
		   const struct placement *placement, struct error *err);
/* Writes `news`, and lets the readers go. */
int collector_start(struct collector *collector, struct sink *sink, struct error *err);

/* The time on the trace's clock. */
int collector_now(const struct collector *collector, uint64_t *now, struct error *err);
/* Notes that the recording begins now, or ended so long ago. */
int collector_mark_start(struct collector *collector, const struct tracedir *dir,
			 struct error *err);
int collector_mark_end(struct collector *collector, const struct tracedir *dir, uint64_t ago_ns,
		       struct error *err);

/* Writes `news`, with the names, symbols and counters of what has been read, and empties it. */
int collector_write_news(struct collector *collector, struct error *err);
/* Reads what the latency tracer in `dir` has found into `report`, and adds it to `news`. */
int collector_add_worst_case(struct collector *collector, const struct tracedir *dir,
			     struct buffer *report, struct error *err);
/* The same for what the hist triggers in `dirs` have collected. Any of those may be NULL. */
int collector_add_histograms(struct collector *collector, const struct tracedir *const *dirs,
			     size_t count, struct buffer *report, struct error *err);
/* Once tracing is off: writes all that is left. */
int collector_finish(struct collector *collector, struct error *err);
/* As of the last news. */
void collector_count(const struct collector *collector, struct capture_totals *totals);
void collector_close(struct collector *collector);
