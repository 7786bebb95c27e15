/*
 * A trace.dat wants each lane's pages in one piece, while batches come mixed. The spool keeps them
 * in a scratch file until the end, already as the compressed chunks of version 7.
 */
#pragma once

#include <zstd.h>

#include "base/map.h"
#include "file/dat/pager.h"

struct spooled_chunk {
	uint64_t offset;
	uint32_t packed_size, size;
};

struct spooled_lane {
	struct pager pager;
	ARRAY(struct spooled_chunk) chunks;
	uint64_t packed_size, size; /* of all chunks */
};

struct spool {
	struct page_layout layout; /* the pages grow if a record needs it */
	struct map lanes;          /* map_pair(buffer, cpu) to struct spooled_lane */
	int fd;
	uint64_t size;
	ZSTD_CCtx *packer;
	ZSTD_DCtx *unpacker;
	struct buffer packed, pages;
};

struct spool *spool_open(struct abi abi, uint32_t page_size, struct error *err);
int spool_add(struct spool *spool, const struct batch *batch, struct error *err);
/* Puts the pages that are still in memory into chunks. */
int spool_flush(struct spool *spool, struct error *err);
void spool_free(struct spool *spool);
DEFINE_AUTO(struct spool *, spool_free)

/* What these give is valid until the next call on the spool. */
int spool_read_packed(struct spool *spool, const struct spooled_chunk *chunk, struct bytes *packed,
		      struct error *err);
int spool_read_pages(struct spool *spool, const struct spooled_chunk *chunk, struct bytes *pages,
		     struct error *err);
/* One zstd frame with a checksum. Its `data` is NULL when out of memory. */
struct bytes spool_pack(struct spool *spool, struct bytes plain);
