/*
 * Payloads of one kind and size, rearranged so that they compress well. Seen as a table of 32-bit
 * words, constant columns are stored once, predictable ones as errors in byte planes, and the
 * rest stay together as rows, where zstd finds whole repeats.
 */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "base/cursor.h"
#include "base/units.h"
#include "file/ktr/summary.h"

/* Plain bytes on their way to zstd, with the offsets at which their nature changes. */
struct stretches {
	struct buffer bytes;
	struct ids cuts;
};

/* Starts a stretch of `size` bytes for the caller to fill. NULL when out of memory. */
char *stretches_extend(struct stretches *out, size_t size);

/* The order of a block's records, and room for what is worked out from it. */
struct block_order {
	size_t count;
	uint16_t groups[MAX_BLOCK_RECORDS]; /* by record */
	uint32_t open[MAX_BLOCK_RECORDS], spans[MAX_BLOCK_RECORDS];
};

struct rows {
	size_t count;
	size_t size;        /* of each, a multiple of 4 */
	const uint64_t *ts; /* of each, and then of the next group's */
	size_t group;
	struct block_order *order;
};

/* A lack of memory shows in `out->bytes.failed`. */
void columns_encode(const struct rows *rows, const char *const *payloads, struct stretches *out);
/* Fills `table` with the payloads, back to back. False if the input is malformed. */
bool columns_decode(const struct rows *rows, struct cursor *in, char *table);
