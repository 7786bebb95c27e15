/*
 * One object's places, by their offset in it. Any number of threads may find one without a lock,
 * also while one thread adds. A zeroed one is empty.
 */
#pragma once

#include <stdatomic.h>

#include "symbols/unwind/unwind.h"

struct known_place {
	struct place place;
	uint64_t offset;
	_Atomic uint32_t next_round; /* of JIT code: from this round on, it is fresh again */
};

struct place_table {
	struct place_table *outgrown; /* stays, since a thread may still be searching it */
	size_t capacity;              /* a power of two */
	struct known_place *_Atomic slots[];
};

struct places {
	struct place_table *_Atomic table;
	size_t count;
};

static inline size_t place_home(const struct place_table *table, uint64_t offset)
{
	return (offset * 0x9e3779b97f4a7c15ULL >> 32) & (table->capacity - 1);
}

static inline struct known_place *places_find(const struct places *places, uint64_t offset)
{
	struct place_table *table = atomic_load_explicit(&places->table, memory_order_acquire);

	if (!table)
		return NULL;
	for (size_t i = place_home(table, offset);; i = (i + 1) & (table->capacity - 1)) {
		struct known_place *known =
			atomic_load_explicit(&table->slots[i], memory_order_acquire);

		if (!known || known->offset == offset)
			return known;
	}
}

/* Of an offset that is not there yet. NULL when out of memory. */
struct known_place *places_add(struct places *places, uint64_t offset, struct place place);
void places_free(struct places *places);
