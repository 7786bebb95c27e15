#include "render/parquet/encodings.h"

#include "render/parquet/thrift.h"

#define DELTA_BLOCK 256 /* values, in one miniblock */

static size_t bytes_for(uint64_t largest)
{
	return largest ? (71 - __builtin_clzll(largest)) / 8 : 0;
}

/* Zeroes follow the values, up to `room` in all. */
static void pack(struct buffer *out, const uint64_t *values, size_t count, size_t room,
		 size_t width)
{
	char *at = buffer_reserve(out, room * width + sizeof(*values));

	if (!at)
		return;
	for (size_t i = 0; i < room; i++)
		store_uint(at + i * width, i < count ? values[i] : 0, sizeof(*values), false);
	out->size += room * width;
}

static void start_repeated_run(struct buffer *out, size_t count)
{
	buffer_put_varint(out, (uint64_t)count << 1);
}

static void start_packed_run(struct buffer *out, size_t count)
{
	buffer_put_varint(out, (uint64_t)howmany(count, 8) << 1 | 1);
}

void encode_presence(struct buffer *out, struct bytes bitmap, size_t rows, size_t present)
{
	size_t start = out->size;

	buffer_put_uint(out, 0, 4, false);
	if (present && present < rows) {
		start_packed_run(out, rows);
		buffer_add(out, bitmap.data, bitmap.size);
	} else {
		start_repeated_run(out, rows);
		buffer_add_char(out, (char)(present > 0));
	}
	if (!out->failed)
		store_uint(out->data + start, out->size - start - 4, 4, false);
}

void encode_plain(struct buffer *out, const uint64_t *values, size_t count)
{
	pack(out, values, count, count, sizeof(*values));
}

void encode_flags(struct buffer *out, const uint64_t *values, size_t count)
{
	for (size_t first = 0; first < count; first += 8) {
		unsigned bits = 0;

		for (size_t i = first; i < MIN(first + 8, count); i++)
			bits |= (unsigned)!!values[i] << (i - first);
		buffer_add_char(out, (char)bits);
	}
}

void encode_places(struct buffer *out, const uint64_t *places, size_t count, size_t entries)
{
	size_t width = MAX(bytes_for(entries - 1), 1);

	buffer_add_char(out, (char)(8 * width));
	if (entries == 1) {
		start_repeated_run(out, count);
		buffer_add_char(out, '\0');
		return;
	}
	start_packed_run(out, count);
	pack(out, places, count, roundup(count, 8), width);
}

/* Of the `count` values that follow `before`. */
static void encode_delta_block(struct buffer *out, const uint64_t *before, size_t count)
{
	uint64_t deltas[DELTA_BLOCK], all_bits = 0;
	int64_t least = INT64_MAX;

	for (size_t i = 0; i < count; i++) {
		deltas[i] = before[i + 1] - before[i];
		least = MIN(least, (int64_t)deltas[i]);
	}
	for (size_t i = 0; i < count; i++)
		all_bits |= deltas[i] -= least;
	put_zigzag(out, least);
	buffer_add_char(out, (char)(8 * bytes_for(all_bits)));
	pack(out, deltas, count, DELTA_BLOCK, bytes_for(all_bits));
}

void encode_deltas(struct buffer *out, const uint64_t *values, size_t count)
{
	buffer_put_varint(out, DELTA_BLOCK);
	buffer_put_varint(out, 1);
	buffer_put_varint(out, count);
	put_zigzag(out, (int64_t)values[0]);
	for (size_t done = 1; done < count; done += DELTA_BLOCK)
		encode_delta_block(out, values + done - 1, MIN(count - done, DELTA_BLOCK));
}
