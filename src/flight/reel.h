/* The newest blocks of a recording, packed as in a file, in bounded memory. For any thread. */
#pragma once

#include "file/sink.h"
#include "file/source.h"

struct reel;

/* Holds blocks of at most `capacity` bytes in all. NULL when out of memory. */
struct reel *reel_new(uint64_t capacity);
void reel_free(struct reel *reel);

/* A .ktr sink whose data goes onto the reel. The whole trace also goes to `fd`, unless that is -1.
 */
struct sink *reel_open_sink(struct reel *reel, int fd, struct error *err);
/* Drops the blocks that end before `ts`. */
void reel_drop_before(struct reel *reel, uint64_t ts);
/* From this time on, every lane is whole. */
uint64_t reel_floor(struct reel *reel);

/* A stretch of the reel, copied out to be read as a trace. A zeroed one is closed. */
struct clip {
	int fd;
	bool is_open;
	uint64_t floor; /* the reel's, at the copy */
};

/* Starts the copy with the metadata. */
int clip_begin(struct clip *clip, struct meta *meta, struct error *err);
/*
 * Adds the blocks that overlap the stretch. The source reports damage where the others would be,
 * which means nothing.
 */
struct source *clip_finish(struct clip *clip, struct reel *reel, uint64_t from, uint64_t to,
			   struct error *err);
void clip_close(struct clip *clip);
