#include "file/ktr/block.h"

#include <xxhash.h>

/* New entropy tables cost about a hundred bytes, which a shorter stretch does not win back. */
#define SHORTEST_STRETCH 512
#define FLUSH_OVERHEAD 16
#define SIZE_BYTES 4

uint64_t block_checksum(struct bytes body)
{
	return XXH3_64bits(body.data, body.size);
}

static void seal(char *header, size_t size)
{
	store_uint(header + size - 4, block_checksum((struct bytes){header, size - 4}), 4, false);
}

static bool is_sealed(const char *header, size_t size)
{
	return load_uint(header + size - 4, 4, false) ==
	       (uint32_t)block_checksum((struct bytes){header, size - 4});
}

void file_header_encode(char out[KTR_HEADER_SIZE])
{
	memcpy(out, KTR_MAGIC, sizeof(KTR_MAGIC));
	store_uint(out + KTR_MAGIC_SIZE, KTR_FORMAT_VERSION, 4, false);
	seal(out, KTR_HEADER_SIZE);
}

uint32_t file_header_version(const char in[KTR_HEADER_SIZE])
{
	return is_sealed(in, KTR_HEADER_SIZE) ? load_uint(in + KTR_MAGIC_SIZE, 4, false) : 0;
}

void block_encode(const struct block *block, char out[BLOCK_HEADER_SIZE])
{
	memcpy(out, BLOCK_SYNC, sizeof(BLOCK_SYNC));
	store_uint(out + 4, block->type, 1, false);
	store_uint(out + 5, block->codec, 1, false);
	store_uint(out + 6, block->needs_version, 2, false);
	store_uint(out + 8, block->sequence, 8, false);
	store_uint(out + 16, block->checksum, 8, false);
	store_uint(out + 24, block->size, 4, false);
	seal(out, BLOCK_HEADER_SIZE);
}

bool block_decode(struct block *block, const char in[BLOCK_HEADER_SIZE])
{
	*block = (struct block){
		.type = load_uint(in + 4, 1, false),
		.codec = load_uint(in + 5, 1, false),
		.needs_version = load_uint(in + 6, 2, false),
		.sequence = load_uint(in + 8, 8, false),
		.checksum = load_uint(in + 16, 8, false),
		.size = load_uint(in + 24, 4, false),
	};
	return !memcmp(in, BLOCK_SYNC, BLOCK_SYNC_SIZE) && is_sealed(in, BLOCK_HEADER_SIZE);
}

static bool compress(ZSTD_CCtx *zstd, struct bytes plain, const uint32_t *cuts, size_t cut_count,
		     ZSTD_outBuffer *out)
{
	ZSTD_inBuffer in = {.src = plain.data};

	ZSTD_CCtx_reset(zstd, ZSTD_reset_session_only);
	ZSTD_CCtx_setPledgedSrcSize(zstd, plain.size);
	for (size_t i = 0; i < cut_count; i++) {
		if (cuts[i] - in.pos < SHORTEST_STRETCH || plain.size - cuts[i] < SHORTEST_STRETCH)
			continue;
		in.size = cuts[i];
		if (ZSTD_compressStream2(zstd, out, &in, ZSTD_e_flush))
			return false;
	}
	in.size = plain.size;
	return !ZSTD_compressStream2(zstd, out, &in, ZSTD_e_end);
}

void frame_put(ZSTD_CCtx *zstd, struct bytes plain, const uint32_t *cuts, size_t cut_count,
	       struct buffer *out)
{
	size_t bound = ZSTD_compressBound(plain.size) + cut_count * FLUSH_OVERHEAD;

	buffer_put_varint(out, plain.size);
	char *room = buffer_reserve(out, SIZE_BYTES + bound);
	ZSTD_outBuffer packed = {.dst = room ? room + SIZE_BYTES : NULL, .size = bound};

	if (!room || plain.size > MAX_BLOCK_SIZE ||
	    !compress(zstd, plain, cuts, cut_count, &packed)) {
		out->failed = true;
		return;
	}
	/* The length is known only now, and its varint may be shorter than the room left for it. */
	buffer_put_varint(out, packed.pos);
	memmove(out->data + out->size, packed.dst, packed.pos);
	out->size += packed.pos;
}

bool frame_get(ZSTD_DCtx *zstd, struct cursor *in, size_t limit, struct buffer *plain)
{
	size_t size = cursor_varint_up_to(in, limit);
	struct bytes packed = cursor_counted(in);

	plain->size = 0;
	char *room = buffer_extend(plain, size);

	return room && !in->failed &&
	       ZSTD_decompressDCtx(zstd, room, size, packed.data, packed.size) == size;
}

void frame_skip(struct cursor *in)
{
	cursor_varint(in);
	cursor_counted(in);
}
