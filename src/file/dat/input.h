/* Bounds-checked reading of a trace.dat, a piece at a time, and its two kinds of compression. */
#pragma once

#include <zstd.h>

#include "base/buffer.h"

/* The most that one section, text or chunk may hold. */
#define DAT_MAX_PIECE (256U << 20)

enum dat_codec {
	DAT_PLAIN,
	DAT_ZSTD,
	DAT_ZLIB,
};

struct dat_file {
	int fd;
	uint64_t size;
	bool big_endian;
	enum dat_codec codec;
	ZSTD_DCtx *zstd;
	/* The errno of the first failure that is not the content's fault. Check it once. */
	int failure;
};

/* Returns how many bytes there were. */
size_t dat_read(struct dat_file *file, void *data, size_t size, uint64_t offset);
/* The offset of the first `text` that lies within [from, to), or `to`. */
uint64_t dat_search(struct dat_file *file, struct bytes text, uint64_t from, uint64_t to);

/* False unless `packed` is intact, and holds exactly `size` bytes. */
bool dat_unpack(struct dat_file *file, struct bytes packed, char *out, size_t size);
/* For data whose end was cut off. Returns how many bytes it still gives. */
size_t dat_unpack_start(struct dat_file *file, struct bytes packed, char *out, size_t size);

/* Like `struct cursor`, over a range of the file or over an unpacked section. */
struct dat_input {
	struct dat_file *file;
	uint64_t at, end;
	struct buffer window;
	uint64_t window_at;
	bool failed;
};

struct dat_input dat_input_at(struct dat_file *file, uint64_t offset);
/* Replaces the input, which stands at a compressed body, with what that holds. */
void dat_input_unpack(struct dat_input *in);
/* Valid until the next read. */
struct bytes dat_input_bytes(struct dat_input *in, uint64_t size);
/* A length of `length_size` bytes, then that many. */
struct bytes dat_input_counted(struct dat_input *in, size_t length_size);
uint64_t dat_input_uint(struct dat_input *in, size_t size);
/* Fails if the string does not fit. */
void dat_input_string(struct dat_input *in, char *text, size_t size);
/* Moves past the string `tag` if it comes next. Never fails the input. */
bool dat_input_accept(struct dat_input *in, const char *tag);
void dat_input_free(struct dat_input *in);
