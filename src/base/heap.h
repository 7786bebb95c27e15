/* A priority queue of numbers in an arena, the least key first. A zeroed one is empty. */
#pragma once

#include "base/arena.h"

struct heap_entry {
	uint64_t key;
	uint32_t value;
};

struct heap {
	struct heap_entry *items; /* the first is the least */
	size_t count, capacity;
	/*
	 * May be NULL. Else it starts zeroed, with room for every value, and each value is then in
	 * the heap at most once: heap_put() moves it.
	 */
	uint32_t *places;
};

/* Of equal keys, the lesser value comes first. */
void heap_put(struct arena *arena, struct heap *heap, uint64_t key, uint32_t value);
/* The heap must not be empty. */
struct heap_entry heap_pop(struct heap *heap);
