#include "render/protobuf.h"

#include <limits.h>

#include "base/escape.h"
#include "config.h"

#if HAVE_ZLIB
#define ZLIB_CONST
#include <zlib.h>
#endif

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
	for (; length >= 0x80; length >>= 7)
		*at++ = (char)(length | 0x80);
	*at = (char)length;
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

#if HAVE_ZLIB
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define MEMORY_LEVEL 8

void proto_deflate(struct buffer *out, struct bytes plain, enum deflate_frame frame)
{
	z_stream stream = {.next_in = (const Bytef *)plain.data, .avail_in = plain.size};

	if (plain.size > INT_MAX || deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED,
						 frame == FRAME_GZIP ? GZIP_WINDOW_BITS : MAX_WBITS,
						 MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK) {
		out->failed = true;
		return;
	}
	stream.avail_out = deflateBound(&stream, plain.size);
	stream.next_out = (Bytef *)buffer_reserve(out, stream.avail_out);
	if (stream.next_out && deflate(&stream, Z_FINISH) == Z_STREAM_END)
		out->size += stream.total_out;
	else
		out->failed = true;
	deflateEnd(&stream);
}
#else
void proto_deflate(struct buffer *out, struct bytes plain, enum deflate_frame frame)
{
	out->failed = true;
}
#endif
