/* A set of runs of sectors, which may overlap, and are found by any sector within them. */
#pragma once

#include "base/arena.h"

/* A member of the caller's struct, below sector 2^58. `start` and `length` must not change while it
 * is in a set. */
struct io_extent {
	uint64_t start, length;
	uint64_t order;                /* in which they were added */
	struct io_extent *next, *prev; /* a ring of those that share a bucket */
};

struct extents {
	struct map *buckets; /* NULL until one is added */
	uint64_t levels;     /* a bit for each size of bucket that has been used */
	uint64_t added, count;
};

void extents_add(struct arena *arena, struct extents *set, struct io_extent *extent);
void extents_remove(struct extents *set, struct io_extent *extent);
/* The oldest that has this sector in it and, unless `end` is 0, ends there. NULL if none does. */
struct io_extent *extents_find(const struct extents *set, uint64_t sector, uint64_t end);
/* Calls back with each, which the callback may reuse, and leaves the set empty. */
void extents_drain(struct extents *set, void (*each)(void *context, struct io_extent *extent),
		   void *context);
