/*
 * A growable run of bytes. A zeroed one is empty. When memory runs out, `failed` is set and
 * stays set, so a caller appends freely and checks once.
 */
#pragma once

#include "base/bytes.h"
#include "base/error.h"
#include "base/util.h"

struct buffer {
	char *data;
	size_t size;
	size_t capacity;
	bool failed;
};

char *buffer_grow(struct buffer *buffer, size_t more);
void buffer_free(struct buffer *buffer);

/* Room for `more` bytes at the end, or NULL. The caller adds what it used to `size`. */
static inline char *buffer_reserve(struct buffer *buffer, size_t more)
{
	if (likely(more < buffer->capacity - buffer->size))
		return buffer->data + buffer->size;
	return buffer_grow(buffer, more);
}

/* Adds `more` bytes for the caller to fill, or returns NULL. */
static inline char *buffer_extend(struct buffer *buffer, size_t more)
{
	char *room = buffer_reserve(buffer, more);

	if (likely(room))
		buffer->size += more;
	return room;
}

static inline void buffer_add(struct buffer *buffer, const void *data, size_t size)
{
	char *room = buffer_extend(buffer, size);

	if (likely(room && size))
		memcpy(room, data, size);
}

static inline void buffer_add_char(struct buffer *buffer, char c)
{
	buffer_add(buffer, &c, 1);
}

static inline void buffer_add_text(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, text, strlen(text));
}

static inline struct bytes buffer_bytes(const struct buffer *buffer)
{
	return (struct bytes){buffer->data ? buffer->data : "", buffer->size};
}

/* The contents as a C string, valid until the next change. */
const char *buffer_text(struct buffer *buffer);
/* The same, for the caller to free; NULL after a failure. Leaves the buffer empty. */
char *buffer_take(struct buffer *buffer);

void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
void buffer_repeat(struct buffer *buffer, char c, size_t count);
/* Digits, padded on the left with `pad` to `width`. */
void buffer_add_decimal(struct buffer *buffer, uint64_t value, size_t width, char pad);
void buffer_add_hex(struct buffer *buffer, uint64_t value, size_t width, char pad);
void buffer_add_signed(struct buffer *buffer, int64_t value);

/* A file name or a short value, made as by printf. It lasts to the end of the enclosing block. */
#define SHORT_TEXT_SIZE 512
#define TEXT(...) format_short_text((char[SHORT_TEXT_SIZE]){0}, __VA_ARGS__)
const char *format_short_text(char *text, const char *format, ...) PRINTF_LIKE(2);

/* Binary forms, read back by `struct cursor`. */
void buffer_put_uint(struct buffer *buffer, uint64_t value, size_t size, bool big_endian);
void buffer_put_varint(struct buffer *buffer, uint64_t value);
/* A varint length, then the bytes. */
void buffer_put_counted(struct buffer *buffer, struct bytes bytes);
