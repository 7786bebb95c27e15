/* Writes one flat table as a Parquet file. It holds one row group in memory. */
#pragma once

#include "render/parquet/chunk.h"

/* Start one as {.pages.outlet.fd = fd}. */
struct parquet {
	struct pages pages;
	ARRAY(struct chunk) columns; /* the caller adds them, and a value to each for every row */
	uint64_t rows;               /* that have been written */
	size_t group_count;
	struct buffer groups; /* as the footer describes them */
};

#define PARQUET_GROUP_ROWS 122880

size_t parquet_memory(const struct parquet *parquet);
/* Writes the rows so far, if there are any, as a row group. */
int parquet_flush(struct parquet *parquet, struct error *err);
int parquet_finish(struct parquet *parquet, struct error *err);
void parquet_free(struct parquet *parquet);
