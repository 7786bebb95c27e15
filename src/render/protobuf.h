/* Protocol buffers, appended to a buffer field by field. */
#pragma once

#include "base/buffer.h"
#include "base/digits.h"

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_64_BITS = 1,
	WIRE_COUNTED = 2,
};

/* Without a tag, as in a packed field. A negative number is cast, whatever its width. */
static inline void proto_varint(struct buffer *out, uint64_t value)
{
	char *room = buffer_reserve(out, LONGEST_VARINT);

	if (likely(room))
		out->size += write_varint(room, value) - room;
}

static inline void proto_number(struct buffer *out, uint32_t field, uint64_t value)
{
	proto_varint(out, field << 3 | WIRE_VARINT);
	proto_varint(out, value);
}

/* Starts a message or a packed field. The result is for proto_close(). */
static inline size_t proto_open(struct buffer *out, uint32_t field)
{
	proto_varint(out, field << 3 | WIRE_COUNTED);
	buffer_add_char(out, 0);
	return out->size;
}

void proto_close(struct buffer *out, size_t start);
void proto_double(struct buffer *out, uint32_t field, double value);
void proto_bytes(struct buffer *out, uint32_t field, struct bytes bytes);
/* Strings must be UTF-8, and readers print them: this escapes as for a terminal. */
void proto_text(struct buffer *out, uint32_t field, struct bytes text);
