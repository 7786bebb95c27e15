/* Borrowed runs of bytes, and unaligned integers in either byte order. */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define HOST_IS_BIG_ENDIAN (__BYTE_ORDER == __BIG_ENDIAN)

/* Not NUL-terminated. */
struct bytes {
	const char *data;
	size_t size;
};

static inline struct bytes bytes_of(const char *text)
{
	return (struct bytes){text, strlen(text)};
}

static inline bool bytes_equal(struct bytes bytes, const char *text)
{
	return strlen(text) == bytes.size && (!bytes.size || !memcmp(bytes.data, text, bytes.size));
}

/* As a C string, cut to fit in `size` bytes. */
static inline void bytes_copy(char *to, size_t size, struct bytes bytes)
{
	size_t length = bytes.size < size ? bytes.size : size - 1;

	if (length)
		memcpy(to, bytes.data, length);
	to[length] = '\0';
}

static inline bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

static inline bool ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), tail = strlen(suffix);

	return length >= tail && !strcmp(text + length - tail, suffix);
}

/* Takes the first line off `text`, without its newline. False when none is left. */
static inline bool bytes_next_line(struct bytes *text, struct bytes *line)
{
	if (!text->size)
		return false;
	const char *end = memchr(text->data, '\n', text->size);

	*line = (struct bytes){text->data, end ? (size_t)(end - text->data) : text->size};
	text->data += line->size + !!end;
	text->size -= line->size + !!end;
	return true;
}

static inline bool is_integer_size(uint64_t size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

/* `size` is 1, 2, 4 or 8; any other gives 0. */
static inline uint64_t load_uint(const void *at, size_t size, bool big_endian)
{
	uint16_t two;
	uint32_t four;
	uint64_t eight;

	switch (size) {
	case 1:
		return *(const uint8_t *)at;
	case 2:
		memcpy(&two, at, 2);
		return big_endian ? be16toh(two) : le16toh(two);
	case 4:
		memcpy(&four, at, 4);
		return big_endian ? be32toh(four) : le32toh(four);
	case 8:
		memcpy(&eight, at, 8);
		return big_endian ? be64toh(eight) : le64toh(eight);
	default:
		return 0;
	}
}

/* `size` is 1 to 8. */
static inline void store_uint(void *at, uint64_t value, size_t size, bool big_endian)
{
	uint64_t ordered = big_endian ? htobe64(value << (64 - 8 * size)) : htole64(value);

	memcpy(at, &ordered, size);
}

static inline int64_t sign_extend(uint64_t value, size_t size)
{
	unsigned spare = size && size < 8 ? 64 - 8 * size : 0;

	return (int64_t)(value << spare) >> spare;
}
