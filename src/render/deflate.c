#include "render/deflate.h"

#include <limits.h>

#include "config.h"

#if HAVE_ZLIB
#define ZLIB_CONST
#include <zlib.h>

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define MEMORY_LEVEL 8

void add_deflated(struct buffer *out, struct bytes plain, enum deflate_frame frame)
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
void add_deflated(struct buffer *out, struct bytes plain, enum deflate_frame frame)
{
	out->failed = true;
}
#endif
