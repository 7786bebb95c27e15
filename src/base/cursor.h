/*
 * The bounds-checked way to read bytes from a file. A read past the end gives zero or nothing and
 * sets `failed`, which stays set, so a parser reads a whole structure and checks once.
 */
#pragma once

#include "base/bytes.h"

struct cursor {
	const char *at;
	size_t left;
	bool big_endian;
	bool failed;
};

static inline struct cursor cursor_over(struct bytes bytes, bool big_endian)
{
	return (struct cursor){.at = bytes.data, .left = bytes.size, .big_endian = big_endian};
}

/* `size` is 1, 2, 4 or 8. */
uint64_t cursor_uint(struct cursor *cursor, size_t size);
/* Unsigned LEB128. */
uint64_t cursor_varint(struct cursor *cursor);
/* The same, failing above `limit`. */
uint64_t cursor_varint_up_to(struct cursor *cursor, uint64_t limit);
struct bytes cursor_bytes(struct cursor *cursor, uint64_t size);
/* A varint length, then the bytes. */
struct bytes cursor_counted(struct cursor *cursor);
/* A NUL-terminated string, in place; "" on failure. */
const char *cursor_string(struct cursor *cursor);
void cursor_fail(struct cursor *cursor);
