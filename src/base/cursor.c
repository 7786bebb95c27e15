#include "base/cursor.h"

void cursor_fail(struct cursor *cursor)
{
	cursor->failed = true;
	cursor->left = 0;
}

struct bytes cursor_bytes(struct cursor *cursor, uint64_t size)
{
	struct bytes taken = {cursor->at, size};

	if (size > cursor->left)
		cursor_fail(cursor);
	if (cursor->failed || !size)
		return (struct bytes){"", 0};
	cursor->at += size;
	cursor->left -= size;
	return taken;
}

uint64_t cursor_uint(struct cursor *cursor, size_t size)
{
	struct bytes taken = cursor_bytes(cursor, size);

	return load_uint(taken.data, taken.size, cursor->big_endian);
}

uint64_t cursor_varint(struct cursor *cursor)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64 && cursor->left; shift += 7) {
		uint8_t byte = *cursor->at++;

		cursor->left--;
		value |= (uint64_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return value;
	}
	cursor_fail(cursor);
	return 0;
}

uint64_t cursor_varint_up_to(struct cursor *cursor, uint64_t limit)
{
	uint64_t value = cursor_varint(cursor);

	if (value <= limit)
		return value;
	cursor_fail(cursor);
	return 0;
}

struct bytes cursor_counted(struct cursor *cursor)
{
	return cursor_bytes(cursor, cursor_varint(cursor));
}

const char *cursor_string(struct cursor *cursor)
{
	size_t length = cursor->left ? strnlen(cursor->at, cursor->left) : 0;

	return cursor_bytes(cursor, (uint64_t)length + 1).data;
}
