#include "file/dat/spool.h"

#include "base/io.h"

/* trace-cmd is slow on many small chunks, but each lane has one in the making. */
#define CHUNK_SIZE (512U << 10)
#define CHUNK_BUDGET (32U << 20)
#define SMALLEST_PAGE 4096
#define ZSTD_LEVEL 3

#define SCRATCH_HINT "\nSet TMPDIR to a folder that has room for the compressed trace."

struct spool *spool_open(struct abi abi, uint32_t page_size, struct error *err)
{
	AUTO(spool_free) struct spool *spool = calloc(1, sizeof(*spool));

	if (!spool) {
		fail_memory(err);
		return NULL;
	}
	spool->layout = (struct page_layout){abi, 8 + abi.long_size, SMALLEST_PAGE};
	while (spool->layout.size < MIN(page_size, MAX_PAGE_SIZE))
		spool->layout.size *= 2;
	spool->fd = open_scratch_file();
	if (spool->fd < 0) {
		fail_errno(err, "cannot make a scratch file" SCRATCH_HINT);
		return NULL;
	}
	spool->packer = ZSTD_createCCtx();
	spool->unpacker = ZSTD_createDCtx();
	if (!spool->packer || !spool->unpacker) {
		fail_memory(err);
		return NULL;
	}
	ZSTD_CCtx_setParameter(spool->packer, ZSTD_c_compressionLevel, ZSTD_LEVEL);
	ZSTD_CCtx_setParameter(spool->packer, ZSTD_c_checksumFlag, 1);
	return take(spool);
}

void spool_free(struct spool *spool)
{
	if (!spool)
		return;
	map_each (slot, &spool->lanes) {
		struct spooled_lane *lane = slot->value;

		buffer_free(&lane->pager.pages);
		array_free(&lane->chunks);
	}
	map_free_values(&spool->lanes);
	close_at(&spool->fd);
	ZSTD_freeCCtx(spool->packer);
	ZSTD_freeDCtx(spool->unpacker);
	buffer_free(&spool->packed);
	buffer_free(&spool->pages);
	free(spool);
}

struct bytes spool_pack(struct spool *spool, struct bytes plain)
{
	size_t bound = ZSTD_compressBound(plain.size);
	char *room = buffer_reserve(&spool->packed, bound);
	size_t size = room ? ZSTD_compress2(spool->packer, room, bound, plain.data, plain.size) : 0;

	return ZSTD_isError(size) ? (struct bytes){0} : (struct bytes){room, size};
}

int spool_read_packed(struct spool *spool, const struct spooled_chunk *chunk, struct bytes *packed,
		      struct error *err)
{
	char *room = buffer_reserve(&spool->packed, chunk->packed_size);

	if (!room)
		return fail_memory(err);
	errno = 0;
	if (pread_all(spool->fd, room, chunk->packed_size, chunk->offset) !=
	    (ssize_t)chunk->packed_size)
		return fail_errno(err, "cannot read the scratch file back");
	*packed = (struct bytes){room, chunk->packed_size};
	return 0;
}

int spool_read_pages(struct spool *spool, const struct spooled_chunk *chunk, struct bytes *pages,
		     struct error *err)
{
	char *room = buffer_reserve(&spool->pages, chunk->size);
	struct bytes packed;

	if (!room)
		return fail_memory(err);
	if (spool_read_packed(spool, chunk, &packed, err))
		return -1;
	if (ZSTD_decompressDCtx(spool->unpacker, room, chunk->size, packed.data, packed.size) !=
	    chunk->size)
		return fail(err, "the scratch file does not hold what was written to it");
	*pages = (struct bytes){room, chunk->size};
	return 0;
}

/* Moves the lane's closed pages to the file. */
static int write_chunk(struct spool *spool, struct spooled_lane *lane, struct error *err)
{
	struct buffer *pages = &lane->pager.pages;
	size_t open = lane->pager.is_open ? spool->layout.size : 0, size = pages->size - open;

	if (!size)
		return 0;
	struct bytes packed = spool_pack(spool, (struct bytes){pages->data, size});

	if (!packed.data ||
	    !array_add(&lane->chunks, (struct spooled_chunk){spool->size, packed.size, size}))
		return fail_memory(err);
	if (write_all(spool->fd, packed.data, packed.size))
		return fail_errno(err, "cannot write the scratch file" SCRATCH_HINT);
	spool->size += packed.size;
	lane->packed_size += packed.size;
	lane->size += size;
	memmove(pages->data, pages->data + size, open);
	pages->size = open;
	return 0;
}

int spool_flush(struct spool *spool, struct error *err)
{
	map_each (slot, &spool->lanes) {
		struct spooled_lane *lane = slot->value;

		pager_close_page(&lane->pager, &spool->layout);
		if (write_chunk(spool, lane, err))
			return -1;
		buffer_free(&lane->pager.pages);
	}
	return 0;
}

static int copy_lane(struct spool *from, const struct map_slot *slot, struct spool *to,
		     struct error *err)
{
	CLEANUP(batch_free)
	struct batch batch = {.buffer = slot->key >> 32, .cpu = (uint32_t)slot->key};
	const struct spooled_lane *lane = slot->value;
	uint64_t last_ts = 0;
	struct bytes pages;

	array_each (chunk, &lane->chunks) {
		batch_clear(&batch);
		if (spool_read_pages(from, chunk, &pages, err))
			return -1;
		for (size_t at = 0; at < pages.size; at += from->layout.size)
			if (page_decode(&from->layout, pages.data + at, &last_ts, &batch) !=
			    PAGE_OK)
				return fail_memory(err);
		if (spool_add(to, &batch, err))
			return -1;
	}
	return 0;
}

/* Readers want one page size throughout, so all that came so far moves to the larger pages. */
static int grow_pages(struct spool *spool, uint32_t page_size, struct error *err)
{
	AUTO(spool_free) struct spool *other = spool_open(spool->layout.abi, page_size, err);

	if (!other || spool_flush(spool, err))
		return -1;
	map_each (slot, &spool->lanes)
		if (copy_lane(spool, slot, other, err))
			return -1;

	struct spool grown = *other;

	*other = *spool;
	*spool = grown;
	return 0;
}

int spool_add(struct spool *spool, const struct batch *batch, struct error *err)
{
	size_t chunk_size = MIN(CHUNK_SIZE, CHUNK_BUDGET / (spool->lanes.count + 1));
	uint64_t key = map_pair(batch->buffer, batch->cpu);
	struct spooled_lane *lane = NULL;

	for (size_t i = 0; i < batch->records.count;) {
		const struct record *record = &batch->records.items[i];

		if (!lane)
			lane = map_obtain(&spool->lanes, key, sizeof(*lane));
		if (!lane)
			return fail_memory(err);
		if (record_is_event(record) && record->size > MAX_RECORD_SIZE)
			return fail(err, "an event of %u bytes is above the limit of %u",
				    record->size, MAX_RECORD_SIZE);

		uint32_t needed = pager_needs(&lane->pager, &spool->layout, record);

		if (needed > spool->layout.size) {
			if (grow_pages(spool, needed, err))
				return -1;
			lane = NULL;
			continue;
		}
		pager_add(&lane->pager, &spool->layout, record);
		if (lane->pager.pages.failed)
			return fail_memory(err);
		if (lane->pager.pages.size > chunk_size && write_chunk(spool, lane, err))
			return -1;
		i++;
	}
	return 0;
}
