/* Fetching and unpacking one data block: a job that shares nothing, so any thread can run it. */
#pragma once

#include "base/pool.h"
#include "file/ktr/directory.h"
#include "file/ktr/pack.h"

struct load {
	struct job job;
	/* Set by load_prepare(). */
	int fd; /* -1 if the entry holds the whole block */
	const struct entry *entry;
	struct summary summary;
	struct wanted_kinds wanted;
	enum {
		FROM_NOWHERE, /* it has nothing that is wanted */
		FROM_DIGEST,
		FROM_BLOCK,
		FROM_BLOCK_AND_DIGEST, /* the digest tells when its names are news */
	} unpacks;
	/* The results. */
	bool is_intact;
	struct block header;
	struct batch batch;
	/* Kept from one block to the next. */
	struct buffer body;
	struct renames news;
	struct unpacker *unpacker;
};

/* Returns whether the job has anything left to do. `entry` must last until it is done. */
bool load_prepare(struct load *load, const struct directory *directory, const struct entry *entry,
		  bool ends_hole);
bool load_lacked_memory(const struct load *load);
void load_free(struct load *load);
