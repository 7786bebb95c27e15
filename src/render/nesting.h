/* Viewers need the slices of a track to nest. */
#pragma once

#include "base/arena.h"
#include "result/tracks.h"

struct extent {
	uint64_t start, end;
};

/* Of one track. A zeroed one is empty. */
struct nesting {
	ARRAY(struct extent) outermost; /* the latest slices that no other lies around so far */
	bool shares_start;              /* the last one starts with a slice within it */
};

/*
 * Gives the row's extent, which for an approximate row is made to nest. False if another does not,
 * as when a goroutine takes its call to another thread.
 */
bool nesting_add(struct arena *arena, struct nesting *nesting, const struct track_row *row,
		 struct extent *slice);
