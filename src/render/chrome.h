/* Tracks as a Chrome trace, the JSON that speedscope and Chromium open. It is streamed. */
#pragma once

#include "base/arena.h"
#include "render/outlet.h"
#include "result/trace_info.h"
#include "result/tracks.h"

struct chrome {
	struct track_sink sink;
	struct outlet *outlet;
	struct arena *arena;
	struct map *lines, *tids, *processes;
	uint64_t rows;    /* slices, instants, values and arrows so far */
	uint64_t written; /* elements of traceEvents */
	uint64_t last_id;
	uint64_t unknown;
};

/* Writes the start of the file. `arena` must be that of the analysis which feeds the sink. */
void chrome_init(struct chrome *chrome, struct outlet *outlet, struct arena *arena);
/* Writes its end, once the sink has finished. */
void chrome_close(struct chrome *chrome, const struct trace_info *info);
