#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/array.h"
#include "base/digits.h"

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

const char *format_short_text(char *text, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, SHORT_TEXT_SIZE, format, arguments);
	va_end(arguments);
	return text;
}

void buffer_repeat(struct buffer *buffer, char c, size_t count)
{
	char *room = buffer_extend(buffer, count);

	if (room)
		memset(room, c, count);
}

/* Room for `length` digits, after the padding that brings them to `width`. */
static inline char *pad_for(struct buffer *buffer, size_t length, size_t width, char pad)
{
	char *at = buffer_extend(buffer, MAX(length, width));

	if (at && width > length)
		at = (char *)memset(at, pad, width - length) + width - length;
	return at;
}

void buffer_add_decimal(struct buffer *buffer, uint64_t value, size_t width, char pad)
{
	size_t length = MAX(decimal_length(value), pad == '0' ? width : 0);
	char *at = pad_for(buffer, length, width, pad);

	if (at)
		write_digits_of(at, value, length);
}

void buffer_add_hex(struct buffer *buffer, uint64_t value, size_t width, char pad)
{
	char *at = pad_for(buffer, hex_length(value), width, pad);

	if (at)
		write_hex(at, value);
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
	char *room = buffer_reserve(buffer, LONGEST_VARINT);

	if (room)
		buffer->size += write_varint(room, value) - room;
}

void buffer_put_counted(struct buffer *buffer, struct bytes bytes)
{
	buffer_put_varint(buffer, bytes.size);
	buffer_add(buffer, bytes.data, bytes.size);
}
