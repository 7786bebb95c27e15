/*
 * A byte that picks a command, then a .ktr file without its checksums and its compression, which
 * no mutation would get past. Each block is a type and a counted body, and each frame in a body is
 * counted plain bytes. An empty index stands for the true one, and type 0 for bytes between blocks.
 */
#include "harness.h"

#include "file/ktr/block.h"

#define ESSENTIAL 0x80   /* in a type */
#define SKIP_NUMBER 0x40 /* as if a block had been lost */
#define STRAY_BYTES 0

struct dresser {
	ZSTD_CCtx *zstd;
	struct buffer file, body, index;
	uint64_t sequence, index_at;
};

static void add_to_index(struct dresser *dresser, enum block_type type, struct bytes summary)
{
	buffer_put_varint(&dresser->index, type);
	buffer_put_varint(&dresser->index, dresser->file.size);
	buffer_put_counted(&dresser->index, summary);
}

static enum block_codec dress_body(struct dresser *dresser, uint8_t type, struct bytes bare)
{
	struct buffer *body = &dresser->body;
	struct cursor in = cursor_over(bare, false);

	if (type == BLOCK_DATA) {
		struct bytes summary = cursor_counted(&in);

		add_to_index(dresser, type, summary);
		buffer_put_counted(body, summary);
		for (int frames = 0; in.left && frames < 64; frames++)
			frame_put(dresser->zstd, cursor_counted(&in), NULL, 0, body);
		return CODEC_GROUPED;
	}
	if (type == BLOCK_META)
		add_to_index(dresser, type, bytes_of(""));
	if (type == BLOCK_INDEX) {
		dresser->index_at = dresser->file.size;
		bare = bare.size ? bare : buffer_bytes(&dresser->index);
	}
	if (type == BLOCK_META || type == BLOCK_SPARE_META || type == BLOCK_INDEX) {
		frame_put(dresser->zstd, bare, NULL, 0, body);
		return CODEC_ZSTD;
	}
	if (type == BLOCK_END && !bare.size)
		buffer_put_uint(body, dresser->index_at, 8, false);
	buffer_add(body, bare.data, bare.size);
	return CODEC_PLAIN;
}

static void dress_block(struct dresser *dresser, uint8_t type, struct bytes bare)
{
	struct block block = {.type = type & ~(ESSENTIAL | SKIP_NUMBER)};

	dresser->body.size = 0;
	dresser->sequence += !!(type & SKIP_NUMBER);
	block.codec = dress_body(dresser, block.type, bare);
	block.needs_version = type & ESSENTIAL ? KTR_FORMAT_VERSION + 1 : 0;
	block.sequence = dresser->sequence++;
	block.size = dresser->body.size;
	block.checksum = block_checksum(buffer_bytes(&dresser->body));
	block_encode(&block, buffer_extend(&dresser->file, BLOCK_HEADER_SIZE));
	buffer_add(&dresser->file, dresser->body.data, dresser->body.size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor in = cursor_over((struct bytes){(const char *)data, size}, false);
	struct dresser dresser = {.zstd = ZSTD_createCCtx()};
	uint8_t choice = cursor_uint(&in, 1);

	ZSTD_CCtx_setParameter(dresser.zstd, ZSTD_c_compressionLevel, -5);
	file_header_encode(buffer_extend(&dresser.file, KTR_HEADER_SIZE));
	while (in.left) {
		uint8_t type = cursor_uint(&in, 1);
		uint64_t length = cursor_varint(&in);
		struct bytes bare = cursor_bytes(&in, MIN(length, in.left));

		if (type == STRAY_BYTES)
			buffer_add(&dresser.file, bare.data, bare.size);
		else
			dress_block(&dresser, type, bare);
	}
	run_on_trace(buffer_bytes(&dresser.file), choice);
	ZSTD_freeCCtx(dresser.zstd);
	buffer_free(&dresser.file);
	buffer_free(&dresser.body);
	buffer_free(&dresser.index);
	return 0;
}
