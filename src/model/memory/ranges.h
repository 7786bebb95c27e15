/* Disjoint ranges of addresses, each with a value: a treap. NULL is an empty set. */
#pragma once

#include "base/arena.h"

struct range {
	uint64_t start, end;
	void *value;
	struct range *below, *above;
};

typedef void range_handler(void *context, void *value, uint64_t size);

/* The range that holds the address, or NULL. */
const struct range *ranges_find(const struct range *ranges, uint64_t address);
/* It must overlap no other. */
void ranges_add(struct arena *arena, struct range **ranges, uint64_t start, uint64_t end,
		void *value);
/* Removes what lies from `start` to `end`, and tells `removed`, unless NULL, of each piece. */
void ranges_cut(struct arena *arena, struct range **ranges, uint64_t start, uint64_t end,
		range_handler *removed, void *context);
struct range *ranges_copy(struct arena *arena, const struct range *ranges);
