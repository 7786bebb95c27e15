#include "file/dat/input.h"

#include "base/io.h"
#include "config.h"

#if HAVE_ZLIB
#define ZLIB_CONST
#include <zlib.h>
#endif

#define READ_AHEAD 16384

size_t dat_read(struct dat_file *file, void *data, size_t size, uint64_t offset)
{
	ssize_t got = pread_all(file->fd, data, size, offset);

	if (got < 0)
		file->failure = errno;
	return MAX(got, 0);
}

uint64_t dat_search(struct dat_file *file, struct bytes text, uint64_t from, uint64_t to)
{
	char block[READ_AHEAD];

	while (from < to) {
		size_t got = dat_read(file, block, MIN(sizeof(block), to - from), from);
		const char *found = memmem(block, got, text.data, text.size);

		if (found)
			return from + (found - block);
		if (got < sizeof(block))
			break;
		from += got - text.size + 1;
	}
	return to;
}

static ZSTD_DCtx *zstd_of(struct dat_file *file)
{
	if (!file->zstd)
		file->zstd = ZSTD_createDCtx();
	if (!file->zstd)
		file->failure = ENOMEM;
	return file->zstd;
}

/* Returns how many bytes came out before the data ended, or 0 if it is corrupt. */
static size_t unpack_zlib(struct bytes packed, char *out, size_t size, bool *ended)
{
#if HAVE_ZLIB
	z_stream stream = {.next_in = (const Bytef *)packed.data,
			   .avail_in = packed.size,
			   .next_out = (Bytef *)out,
			   .avail_out = size};

	if (inflateInit(&stream) != Z_OK)
		return 0;
	int result = inflate(&stream, Z_FINISH);

	inflateEnd(&stream);
	*ended = result == Z_STREAM_END && !stream.avail_in;
	return result == Z_DATA_ERROR ? 0 : size - stream.avail_out;
#else
	return 0;
#endif
}

bool dat_unpack(struct dat_file *file, struct bytes packed, char *out, size_t size)
{
	bool ended = false;

	if (file->codec == DAT_ZLIB)
		return unpack_zlib(packed, out, size, &ended) == size && ended;
	return file->codec == DAT_ZSTD && zstd_of(file) &&
	       ZSTD_decompressDCtx(file->zstd, out, size, packed.data, packed.size) == size;
}

size_t dat_unpack_start(struct dat_file *file, struct bytes packed, char *out, size_t size)
{
	ZSTD_inBuffer from = {packed.data, packed.size, 0};
	ZSTD_outBuffer to = {out, size, 0};
	bool ended;

	if (file->codec == DAT_ZLIB)
		return unpack_zlib(packed, out, size, &ended);
	if (!zstd_of(file))
		return 0;
	ZSTD_DCtx_reset(file->zstd, ZSTD_reset_session_only);
	return ZSTD_isError(ZSTD_decompressStream(file->zstd, &to, &from)) ? 0 : to.pos;
}

struct dat_input dat_input_at(struct dat_file *file, uint64_t offset)
{
	return (struct dat_input){.file = file,
				  .at = MIN(offset, file->size),
				  .end = file->size,
				  .failed = offset > file->size};
}

/* The next `size` bytes, or NULL. */
static const char *peek(struct dat_input *in, uint64_t size)
{
	if (in->failed || size > in->end - in->at || size > DAT_MAX_PIECE)
		return NULL;
	if (in->at >= in->window_at && in->at + size <= in->window_at + in->window.size)
		return buffer_bytes(&in->window).data + (in->at - in->window_at);

	size_t wanted = MIN(MAX(size, READ_AHEAD), in->end - in->at);

	in->window.size = 0;
	in->window_at = in->at;
	if (!buffer_reserve(&in->window, wanted)) {
		in->file->failure = ENOMEM;
		return NULL;
	}
	in->window.size = dat_read(in->file, in->window.data, wanted, in->at);
	return in->window.size >= size ? in->window.data : NULL;
}

struct bytes dat_input_bytes(struct dat_input *in, uint64_t size)
{
	const char *data = peek(in, size);

	if (!data) {
		in->failed = true;
		return bytes_of("");
	}
	in->at += size;
	return (struct bytes){data, size};
}

uint64_t dat_input_uint(struct dat_input *in, size_t size)
{
	struct bytes taken = dat_input_bytes(in, size);

	return load_uint(taken.data, taken.size, in->file->big_endian);
}

struct bytes dat_input_counted(struct dat_input *in, size_t length_size)
{
	return dat_input_bytes(in, dat_input_uint(in, length_size));
}

void dat_input_string(struct dat_input *in, char *text, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		text[i] = (char)dat_input_uint(in, 1);
		if (!text[i])
			return;
	}
	text[size - 1] = '\0';
	in->failed = true;
}

bool dat_input_accept(struct dat_input *in, const char *tag)
{
	size_t size = strlen(tag) + 1;
	const char *data = peek(in, size);

	if (!data || memcmp(data, tag, size) != 0)
		return false;
	in->at += size;
	return true;
}

void dat_input_unpack(struct dat_input *in)
{
	uint32_t packed_size = dat_input_uint(in, 4), size = dat_input_uint(in, 4);
	struct bytes packed = dat_input_bytes(in, packed_size);
	struct buffer body = {0};

	in->failed |= size > DAT_MAX_PIECE;
	if (!in->failed && !buffer_extend(&body, size))
		in->file->failure = ENOMEM;
	in->failed |= !body.data || (size && !dat_unpack(in->file, packed, body.data, size));
	buffer_free(&in->window);
	in->window = body;
	in->at = in->window_at = 0;
	in->end = body.size;
}

void dat_input_free(struct dat_input *in)
{
	buffer_free(&in->window);
}
