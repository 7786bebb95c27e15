/* Reads one extent of a trace.dat as batches, getting past whatever is damaged in it. */
#pragma once

#include "file/dat/index.h"

struct dat_lane {
	struct dat_index *index;
	const struct dat_extent *extent;
	struct page_layout layout;
	uint64_t at;
	uint32_t chunks_left;
	uint64_t wasted;  /* bytes read for chunks that turned out damaged */
	uint64_t last_ts; /* before corrections */
	bool in_hole;     /* the latest record marks damage */
	bool ended;
	struct batch batch;
	struct strings faults; /* found while filling it; for the caller to pass on */
};

void dat_lane_start(struct dat_lane *lane, struct dat_index *index,
		    const struct dat_extent *extent);
/*
 * Fills `lane->batch` from at least one chunk, and about `wanted` bytes of pages. It stays empty
 * at the end, and on a failure of the file. `scratch` is for compressed bytes.
 */
void dat_lane_advance(struct dat_lane *lane, size_t wanted, struct buffer *scratch);
