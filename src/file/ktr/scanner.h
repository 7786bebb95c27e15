/* Finds the intact blocks of a file or a pipe, in order, stepping over whatever lies between. */
#pragma once

#include "file/ktr/block.h"

struct scanner {
	int fd;
	bool is_pipe;
	uint64_t offset;      /* of the first byte not yet passed */
	struct buffer window; /* bytes read ahead; those before `start` are passed */
	size_t start;
	uint64_t wasted; /* bytes summed up in vain, for bodies that were not intact */
	bool met_oversized, has_ended;
};

struct found_block {
	struct block header;
	struct bytes body; /* lasts until the next call */
	uint64_t offset;
};

/* Returns 1, or 0 at the end with `offset` at the file's size, or -1 with errno set. */
int scanner_next(struct scanner *scanner, struct found_block *found);

/* The block at a known place in a file; its body goes in `storage`. False unless it is intact. */
bool block_read_at(int fd, uint64_t offset, struct buffer *storage, struct found_block *found);
