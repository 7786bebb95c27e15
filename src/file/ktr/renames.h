/* Periods in which any event that names a task may give it another name than it had. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"

#define MOST_RENAME_PERIODS 65536

struct rename_period {
	uint64_t first, last;
};

struct renames {
	uint64_t blocks; /* how many data blocks it speaks for; 0 if it is void */
	ARRAY(struct rename_period) periods; /* rising, and apart */
};

/* The periods may be in any order, and overlap. */
void renames_encode(struct renames *renames, struct buffer *out);
/* False if it is malformed, or memory runs out. */
bool renames_decode(struct renames *renames, struct bytes encoded);
/* Adds an instant. False if it is before the latest period, or memory runs out. */
bool renames_add(struct renames *renames, uint64_t ts);
/* Whether a period holds this time. Sets `same` to that period, or to the gap between two. */
bool renames_at(const struct renames *renames, uint64_t ts, struct rename_period *same);
