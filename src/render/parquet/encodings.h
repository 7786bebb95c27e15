/*
 * Parquet's ways to store a page's values. Numbers take whole bytes, where the format would allow
 * fewer bits: zstd then finds their repeats, and wins back more than was spent.
 */
#pragma once

#include "base/buffer.h"

enum encoding {
	ENCODING_PLAIN = 0,
	ENCODING_RLE = 3,
	ENCODING_DELTA = 5,
	ENCODING_DICTIONARY = 8,
};

/* Which rows are not null. `bitmap` is needed only if some are and some are not. */
void encode_presence(struct buffer *out, struct bytes bitmap, size_t rows, size_t present);
void encode_plain(struct buffer *out, const uint64_t *values, size_t count);
void encode_flags(struct buffer *out, const uint64_t *values, size_t count);
/* Places in a dictionary of so many entries. */
void encode_places(struct buffer *out, const uint64_t *places, size_t count, size_t entries);
/* At least one value, all less than 2^62 apart. */
void encode_deltas(struct buffer *out, const uint64_t *values, size_t count);
