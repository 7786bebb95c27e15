/* One column's share of a row group: gathered in memory, and written as a page or two. */
#pragma once

#include <zstd.h>

#include "base/array.h"
#include "base/map.h"
#include "render/outlet.h"
#include "result/columns.h"

/* Start one as {name, type}. */
struct chunk {
	const char *name;
	enum column_type type;
	size_t rows;
	struct buffer presence;   /* a bit for each row, once one has been null */
	ARRAY(uint64_t) values;   /* that are not null; of texts, their places in the dictionary */
	struct buffer dictionary; /* as in its page */
	ARRAY(size_t) entries;    /* where each starts in that */
	struct map places;        /* by a value or its hash: its place, plus one */
	struct buffer clean;      /* scratch */
};

/* Where pages go. */
struct pages {
	struct outlet outlet;
	uint64_t offset; /* in the file */
	ZSTD_CCtx *compressor;
	struct buffer plain, packed, header;
};

/* False when out of memory. */
bool chunk_add(struct chunk *chunk, struct datum value);
size_t chunk_memory(const struct chunk *chunk);
/*
 * Writes its pages, adds its ColumnChunk to `description`, and empties it. Returns the size of the
 * pages before compression. A failure stays in the outlet.
 */
uint64_t chunk_write(struct chunk *chunk, struct pages *pages, struct buffer *description);
/* Adds its SchemaElement. */
void chunk_describe_column(const struct chunk *chunk, struct buffer *out);
/* It stays usable. */
void chunk_free(struct chunk *chunk);

void pages_add_bytes(struct pages *pages, struct bytes bytes);
