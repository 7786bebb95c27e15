/*
 * The data blocks of a .ktr file, in the order in which to merge them, from its index or from a
 * scan. Metadata goes to the source as it is met, and so does word of anything missing.
 */
#pragma once

#include "file/ktr/renames.h"
#include "file/ktr/scanner.h"
#include "file/ktr/summary.h"
#include "file/source.h"

struct entry {
	uint64_t key;    /* when it starts; never before its lane's previous entry */
	uint64_t serial; /* its place in the file */
	uint32_t buffer, cpu;
	uint64_t offset; /* of its block; 0 if it stands for blocks that are missing */
	char *kept;      /* the block's body from a pipe; from a file, the summary that starts it */
	uint32_t kept_size;
};

struct directory {
	struct source *source;
	struct scanner scanner;
	ARRAY(struct entry) entries;
	uint64_t watermark; /* entries before it are all known; UINT64_MAX at the end */
	struct map lanes;
	uint64_t missing; /* blocks that no gap in a lane accounts for yet */
	size_t suspects;  /* lanes whose next block may show a gap from before the watermark */
	uint64_t next_serial, next_sequence;
	struct renames renames;
	bool saw_end, has_stated_lanes;
};

/* Lists a whole file. */
int directory_load(struct directory *directory, struct error *err);
/* Reads on to the next watermark that no damage puts in doubt, or to the end. */
int directory_scan(struct directory *directory, struct error *err);
void directory_sort(struct directory *directory);
/* Frees the first `count` entries. */
void directory_drop(struct directory *directory, size_t count);
void directory_free(struct directory *directory);

/* Refuses an essential block of a later version. */
int check_block_version(const struct block *header, struct error *err);
/* Splits the body of a data block. False if it is malformed. */
bool split_data_block(struct bytes body, struct summary *summary, struct bytes *frames);
