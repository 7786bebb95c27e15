/* The framing of a .ktr file: its header, and the blocks that follow. See docs/file-format.md. */
#pragma once

#include <zstd.h>

#include "base/buffer.h"
#include "base/cursor.h"

#define KTR_FORMAT_VERSION 2
#define KTR_MAGIC "\x89KTR\r\n\x1a\n"
#define KTR_MAGIC_SIZE 8
#define KTR_HEADER_SIZE 16

#define BLOCK_SYNC "\x8bktB"
#define BLOCK_SYNC_SIZE 4
#define BLOCK_HEADER_SIZE 32
#define END_BLOCK_SIZE (BLOCK_HEADER_SIZE + 8)
#define MAX_BLOCK_SIZE (64U << 20) /* also once decompressed */

enum block_type {
	BLOCK_META = 1,
	BLOCK_DATA,
	BLOCK_WATERMARK,
	BLOCK_SPARE_META, /* the first metadata again: without it no event can be read */
	BLOCK_INDEX,
	BLOCK_END,
	BLOCK_RENAMES = 8, /* version 1 had a hint of type 7 */
};

enum block_codec {
	CODEC_PLAIN,
	CODEC_ZSTD,
	CODEC_GROUPED,
};

struct block {
	uint8_t type;
	uint8_t codec;
	uint16_t needs_version; /* non-zero on an essential block: an older reader must refuse */
	uint32_t size;
	uint64_t sequence;
	uint64_t checksum;
};

void file_header_encode(char out[KTR_HEADER_SIZE]);
/* The version, or 0 if the header is damaged. */
uint32_t file_header_version(const char in[KTR_HEADER_SIZE]);

uint64_t block_checksum(struct bytes body);
void block_encode(const struct block *block, char out[BLOCK_HEADER_SIZE]);
/* False unless the bytes are an intact header. Its size may be past the limit. */
bool block_decode(struct block *block, const char in[BLOCK_HEADER_SIZE]);

/*
 * A frame is a varint of the plain size, then counted zstd data. `cuts` are rising offsets in
 * `plain` where its statistics change, and zstd should start new tables.
 */
void frame_put(ZSTD_CCtx *zstd, struct bytes plain, const uint32_t *cuts, size_t cut_count,
	       struct buffer *out);
/* Replaces what `plain` holds. False if the frame is malformed, or larger than `limit`. */
bool frame_get(ZSTD_DCtx *zstd, struct cursor *in, size_t limit, struct buffer *plain);
void frame_skip(struct cursor *in);
