/* The newest blocks of a recording, packed as in a file, in bounded memory. For any thread. */
#pragma once

#include "file/sink.h"
#include "file/source.h"

struct block_ring;

/* Holds blocks of at most `capacity` bytes in all. NULL when out of memory. */
struct block_ring *block_ring_new(uint64_t capacity);
void block_ring_free(struct block_ring *block_ring);

/* A .ktr sink whose data goes onto the block ring. The whole trace also goes to `fd`, unless that
 * is -1.
 */
struct sink *block_ring_open_sink(struct block_ring *block_ring, int fd, struct error *err);
/* Drops the blocks that end before `ts`. */
void block_ring_drop_before(struct block_ring *block_ring, uint64_t ts);
/* From this time on, every lane is whole. */
uint64_t block_ring_floor(struct block_ring *block_ring);

/* A stretch of the block ring, copied out to be read as a trace. A zeroed one is closed. */
struct clip {
	int fd;
	bool is_open;
	uint64_t floor; /* the block ring's, at the copy */
};

/* Starts the copy with the metadata. */
int clip_begin(struct clip *clip, struct meta *meta, struct error *err);
/*
 * Adds the blocks that overlap the stretch. The source reports damage where the others would be,
 * which means nothing.
 */
struct source *clip_finish(struct clip *clip, struct block_ring *block_ring, uint64_t from,
			   uint64_t to, struct error *err);
void clip_close(struct clip *clip);
