#include "file/unwrap.h"

#include <iconv.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/io.h"
#include "base/units.h"
#include "config.h"

#if HAVE_ZLIB
#include <zlib.h>
#endif

#define CHUNK (64U << 10)

struct perf_reader {
	int from;
	uint64_t offset, limit;
	struct unwrapped *out;
	struct error *err;
	char input[CHUNK], output[CHUNK];
};

static ssize_t perf_reader_read(struct perf_reader *perf_reader)
{
	ssize_t got = pread_all(perf_reader->from, perf_reader->input, CHUNK, perf_reader->offset);

	if (got < 0)
		return fail_errno(perf_reader->err, "cannot read");
	perf_reader->offset += got;
	return got;
}

static int perf_reader_write(struct perf_reader *perf_reader, size_t size)
{
	perf_reader->out->size += size;
	if (perf_reader->out->size > perf_reader->limit)
		return fail(perf_reader->err,
			    "its decompressed size is past the limit of %s and %d times its own\n"
			    "If it really is a trace, unpack it first.",
			    show_size(UNWRAP_ALLOWANCE).text, UNWRAP_RATIO);
	if (write_all(perf_reader->out->fd, perf_reader->output, size))
		return fail_errno(perf_reader->err, "cannot unpack it to a temporary file");
	return 0;
}

static void free_zstd(ZSTD_DCtx **context)
{
	ZSTD_freeDCtx(*context);
}

static int perf_reader_zstd(struct perf_reader *perf_reader)
{
	CLEANUP(free_zstd) ZSTD_DCtx *context = ZSTD_createDCtx();
	size_t result = 0;
	ssize_t got = 0;

	if (!context)
		return fail_memory(perf_reader->err);
	while (!ZSTD_isError(result) && (got = perf_reader_read(perf_reader)) > 0) {
		ZSTD_inBuffer input = {perf_reader->input, got, 0};
		ZSTD_outBuffer output;

		do {
			output = (ZSTD_outBuffer){perf_reader->output, CHUNK, 0};
			result = ZSTD_decompressStream(context, &output, &input);
			if (perf_reader_write(perf_reader, output.pos))
				return -1;
		} while (!ZSTD_isError(result) &&
			 (input.pos < input.size || (result && output.pos == CHUNK)));
	}
	if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
		return fail_memory(perf_reader->err);
	if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge)
		return fail(perf_reader->err, "its zstd window is past the limit of 128 MiB\n"
					      "Unpack it first, with 'zstd -d --long=31'.");
	perf_reader->out->is_damaged = result;
	return got < 0 ? -1 : 0;
}

#if HAVE_ZLIB
static void free_inflater(z_stream *stream)
{
	inflateEnd(stream);
}

static int perf_reader_deflate(struct perf_reader *perf_reader)
{
	CLEANUP(free_inflater) z_stream stream = {0};
	int result = inflateInit2(&stream, MAX_WBITS + 32); /* either kind of header */

	while (result == Z_OK || result == Z_STREAM_END) {
		if (!stream.avail_in) {
			ssize_t got = perf_reader_read(perf_reader);

			if (got < 0)
				return -1;
			stream.next_in = (Bytef *)perf_reader->input;
			stream.avail_in = got;
		}
		/* gzip files may be joined. Padding may follow the last. */
		if (result == Z_STREAM_END) {
			if (!stream.avail_in || !*stream.next_in || *stream.next_in == '\n')
				return 0;
			inflateReset(&stream);
		}
		stream.next_out = (Bytef *)perf_reader->output;
		stream.avail_out = CHUNK;
		result = inflate(&stream, Z_NO_FLUSH);
		if (perf_reader_write(perf_reader, CHUNK - stream.avail_out))
			return -1;
	}
	perf_reader->out->is_damaged = true;
	return result == Z_MEM_ERROR ? fail_memory(perf_reader->err) : 0;
}
#else
static int perf_reader_deflate(struct perf_reader *perf_reader)
{
	return fail(perf_reader->err,
		    "it is compressed with %s, and this ktr was built without zlib\n"
		    "Unpack it first.",
		    perf_reader->out->wrapper);
}
#endif

static void close_converter(iconv_t *converter)
{
	if ((intptr_t)*converter != -1)
		iconv_close(*converter);
}

/* What PowerShell makes of redirected output. */
static int perf_reader_utf16(struct perf_reader *perf_reader)
{
	CLEANUP(close_converter) iconv_t converter = iconv_open("UTF-8", "UTF-16");
	ssize_t got = 0;

	if ((intptr_t)converter == -1)
		return fail(perf_reader->err,
			    "it is UTF-16, which the C library here cannot convert\n"
			    "Convert it first: iconv -f UTF-16 -t UTF-8");
	while (!perf_reader->out->is_damaged && (got = perf_reader_read(perf_reader)) > 0) {
		char *from = perf_reader->input, *to = perf_reader->output;
		size_t left = got, room = CHUNK;

		iconv(converter, &from, &left, &to, &room);
		perf_reader->offset -= left;
		perf_reader->out->is_damaged = from == perf_reader->input;
		if (perf_reader_write(perf_reader, CHUNK - room))
			return -1;
	}
	return got < 0 ? -1 : 0;
}

struct wrapper {
	const char *name, *magic;
	int (*perf_reader)(struct perf_reader *perf_reader);
	bool follows_magic; /* the stream begins at the magic's last byte */
};

static const struct wrapper *find_wrapper(struct bytes start)
{
	static const struct wrapper wrappers[] = {
		{"gzip", "\x1f\x8b", perf_reader_deflate},
		{"zstd", "\x28\xb5\x2f\xfd", perf_reader_zstd},
		{"zstd", "\x50\x2a\x4d\x18",
		 perf_reader_zstd}, /* pzstd begins with a skippable frame */
		{"UTF-16", "\xff\xfe", perf_reader_utf16},
		{"UTF-16", "\xfe\xff", perf_reader_utf16},
		{"deflate", "TRACE:\nx", perf_reader_deflate, true},
		{"deflate", "capturing trace... done\nTRACE:\nx", perf_reader_deflate, true},
	};

	for (size_t i = 0; i < COUNT_OF(wrappers); i++) {
		size_t length = strlen(wrappers[i].magic);

		if (start.size >= length && !memcmp(start.data, wrappers[i].magic, length))
			return &wrappers[i];
	}
	return NULL;
}

bool is_wrapped(struct bytes start)
{
	return find_wrapper(start);
}

int unwrap(int fd, uint64_t size, struct bytes start, struct unwrapped *out, struct error *err)
{
	const struct wrapper *wrapper = find_wrapper(start);
	AUTO(close) int contents = open_scratch_file();

	if (contents < 0)
		return fail_errno(err, "cannot make a temporary file");
	AUTO(free) struct perf_reader *perf_reader = malloc(sizeof(*perf_reader));

	if (!perf_reader)
		return fail_memory(err);
	*out = (struct unwrapped){.wrapper = wrapper->name, .fd = contents};
	perf_reader->from = fd;
	perf_reader->offset = wrapper->follows_magic ? strlen(wrapper->magic) - 1 : 0;
	perf_reader->limit = UNWRAP_ALLOWANCE + UNWRAP_RATIO * size;
	perf_reader->out = out;
	perf_reader->err = err;
	if (wrapper->perf_reader(perf_reader))
		return -1;
	take_fd(&contents);
	return 0;
}
