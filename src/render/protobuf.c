#include "render/protobuf.h"

#include "base/escape.h"

/* One byte was set aside for the length, which most messages do with. */
void proto_close(struct buffer *out, size_t start)
{
	size_t length = out->size - start, more = 0;

	for (size_t rest = length >> 7; rest; rest >>= 7)
		more++;
	if (out->failed || (more && !buffer_extend(out, more)))
		return;
	char *at = out->data + start - 1;

	if (more)
		memmove(at + 1 + more, at + 1, length);
	write_varint(at, length);
}

void proto_double(struct buffer *out, uint32_t field, double value)
{
	uint64_t bits;

	memcpy(&bits, &value, sizeof(bits));
	proto_varint(out, field << 3 | WIRE_64_BITS);
	buffer_put_uint(out, bits, sizeof(bits), false);
}

void proto_bytes(struct buffer *out, uint32_t field, struct bytes bytes)
{
	proto_varint(out, field << 3 | WIRE_COUNTED);
	buffer_put_counted(out, bytes);
}

void proto_text(struct buffer *out, uint32_t field, struct bytes text)
{
	size_t start = proto_open(out, field);

	escape_for_terminal(out, text);
	proto_close(out, start);
}
