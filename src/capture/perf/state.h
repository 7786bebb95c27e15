/* The part that takes stacks, samples and uprobes' events through perf. */
#pragma once

#include "capture/perf/counters.h"
#include "capture/perf/reader.h"
#include "capture/perf/symbolizer.h"

struct perf {
	struct part_context *context;
	const struct counter *counter; /* NULL unless sampling */
	bool is_attached, has_probe_stacks;
	struct ids processes; /* those that exist at the start */
	struct decoder decoder;
	struct gaps gaps;
	struct perf_reader perf_reader;
	struct symbolizer symbolizer;
	uint64_t swept_at;
};

/* The first two hooks of `perf_part`. */
int perf_prepare(struct part_context *context, void **state, struct error *err);
int perf_attach(void *state, const struct part_targets *targets, struct error *err);
