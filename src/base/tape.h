/*
 * Lists of records that grow at their ends and are read in any order, for an analysis that must go
 * through a trace backwards or many times. What does not fit a few megabytes goes to a scratch
 * file.
 */
#pragma once

#include "base/arena.h"

#define TAPE_BLOCK 64 /* records */
#define LARGEST_TAPE_RECORD 48

/* What any number of tapes share. Start one as {arena, .fd = -1}. */
struct tape_store {
	struct arena *arena;
	int fd;
	uint64_t written; /* bytes in the file, which those of `fresh` follow */
	char *fresh;
	size_t fresh_size;
	struct cached_block *cache;
};

/* A zeroed one is empty. All its records have one size. */
struct tape {
	ARRAY(uint64_t) blocks; /* where each starts; only the last may be short */
	struct {
		char *items;
		size_t count, capacity; /* in records */
	} tail;
	uint64_t count;
};

void tape_add(struct tape_store *store, struct tape *tape, const void *record, size_t size);
/* Gives back the memory of a tape that will not grow any more. */
void tape_seal(struct tape_store *store, struct tape *tape, size_t size);
/* Valid until the next call on the store. */
const void *tape_at(struct tape_store *store, const struct tape *tape, uint64_t index, size_t size);
void tape_free(struct tape_store *store, struct tape *tape, size_t size);
/* Its tapes cannot be read any more. */
void tape_store_close(struct tape_store *store);

#define tape_read(store, tape, index, type) \
	(*(const type *)tape_at(store, tape, index, sizeof(type)))
