#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/array.h"

char *buffer_grow(struct buffer *buffer, size_t more)
{
	/* One byte is always spare, for buffer_text(). */
	if (more >= SIZE_MAX / 2 - buffer->size ||
	    !array_grow(&buffer->data, &buffer->capacity, MAX(buffer->size + more + 1, 64), 1)) {
		buffer->failed = true;
		return NULL;
	}
	return buffer->data + buffer->size;
}

void buffer_free(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){0};
}

const char *buffer_text(struct buffer *buffer)
{
	if (!buffer->data)
		return "";
	buffer->data[buffer->size] = '\0';
	return buffer->data;
}

char *buffer_take(struct buffer *buffer)
{
	char *end = buffer_reserve(buffer, 0), *text = NULL;

	if (end && !buffer->failed) {
		*end = '\0';
		text = take(buffer->data);
	}
	buffer_free(buffer);
	return text;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	size_t wanted = 128;

	for (;;) {
		char *room = buffer_reserve(buffer, wanted);
		va_list arguments;

		if (!room)
			return;
		va_start(arguments, format);
		int length = vsnprintf(room, wanted + 1, format, arguments);

		va_end(arguments);
		if (length < 0)
			return;
		if ((size_t)length <= wanted) {
			buffer->size += length;
			return;
		}
		wanted = length;
	}
}

void buffer_repeat(struct buffer *buffer, char c, size_t count)
{
	char *room = buffer_extend(buffer, count);

	if (room)
		memset(room, c, count);
}

static inline void add_digits(struct buffer *buffer, uint64_t value, unsigned base, size_t width,
			      char pad)
{
	size_t length = 1;

	for (uint64_t rest = value; rest >= base; rest /= base)
		length++;
	char *start = buffer_extend(buffer, MAX(length, width));

	if (!start)
		return;
	char *at = start + MAX(length, width);

	for (; length; length--, value /= base)
		*--at = "0123456789abcdef"[value % base];
	while (at > start)
		*--at = pad;
}

void buffer_add_decimal(struct buffer *buffer, uint64_t value, size_t width, char pad)
{
	add_digits(buffer, value, 10, width, pad);
}

void buffer_add_hex(struct buffer *buffer, uint64_t value, size_t width, char pad)
{
	add_digits(buffer, value, 16, width, pad);
}

void buffer_add_signed(struct buffer *buffer, int64_t value)
{
	if (value < 0)
		buffer_add_char(buffer, '-');
	buffer_add_decimal(buffer, value < 0 ? -(uint64_t)value : (uint64_t)value, 0, ' ');
}

void buffer_put_uint(struct buffer *buffer, uint64_t value, size_t size, bool big_endian)
{
	char *room = buffer_extend(buffer, size);

	if (room)
		store_uint(room, value, size, big_endian);
}

void buffer_put_varint(struct buffer *buffer, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		buffer_add_char(buffer, (char)(value | 0x80));
	buffer_add_char(buffer, (char)value);
}

void buffer_put_counted(struct buffer *buffer, struct bytes bytes)
{
	buffer_put_varint(buffer, bytes.size);
	buffer_add(buffer, bytes.data, bytes.size);
}
