/* The records of one file of a perf.data, in the order in which they were written, unpacked. */
#pragma once

#include <zstd.h>

#include "base/buffer.h"

/* The records that perf itself writes, and the kernel's that are newer than some headers. */
enum {
	PERF_DEFERRED_CHAIN = 22,
	PERF_ATTR = 64,
	PERF_TRACING_DATA = 66,
	PERF_BUILD_ID = 67,
	PERF_ID_INDEX = 69,
	PERF_AUXTRACE = 71,
	PERF_THREAD_MAP = 73,
	PERF_STAT = 76,
	PERF_FEATURE = 80,
	PERF_COMPRESSED = 81,
	PERF_COMPRESSED2 = 83,
};

/* Start one as {fd, start, end}, and rewind it. */
struct perf_input {
	int fd;
	uint64_t start, end;
	uint64_t offset; /* of the next record that is not packed */
	bool is_damaged; /* or cut, at `offset` */
	bool has_packed;
	bool skims; /* of a large sample that is not packed, only the start is wanted */
	bool was_skimmed;
	size_t stated_size;    /* of the last record */
	uint64_t payload_size; /* some records have more behind them, which ends at `offset` */

	struct buffer window; /* from `window_at` on */
	uint64_t window_at;
	ZSTD_DCtx *zstd;
	ZSTD_inBuffer packed; /* within the window */
	bool may_hold_more;   /* zstd filled all the room that it had */
	struct buffer unpacked;
	size_t taken; /* of those */
	uint64_t unpacked_in_all;
};

void perf_input_rewind(struct perf_input *input, bool skims);
/* The record may be misaligned, and lasts until the next call. Returns 1, 0 at the end, or -1. */
int perf_input_next(struct perf_input *input, struct bytes *record, struct error *err);
/* Leaves the file open. */
void perf_input_free(struct perf_input *input);
