#include "capture/perf/places.h"

#include <stdlib.h>

#define FIRST_CAPACITY 64

static void insert(struct place_table *table, struct known_place *known)
{
	size_t i = place_home(table, known->offset);

	while (table->slots[i])
		i = (i + 1) & (table->capacity - 1);
	atomic_store_explicit(&table->slots[i], known, memory_order_release);
}

static bool make_room(struct places *places)
{
	struct place_table *old = places->table;

	if (old && places->count < old->capacity / 2)
		return true;
	size_t capacity = old ? 2 * old->capacity : FIRST_CAPACITY;
	struct place_table *table = calloc(1, sizeof(*table) + capacity * sizeof(void *));

	if (!table)
		return false;
	table->outgrown = old;
	table->capacity = capacity;
	for (size_t i = 0; old && i < old->capacity; i++)
		if (old->slots[i])
			insert(table, old->slots[i]);
	atomic_store_explicit(&places->table, table, memory_order_release);
	return true;
}

struct known_place *places_add(struct places *places, uint64_t offset, struct place place)
{
	struct known_place *known = make_room(places) ? calloc(1, sizeof(*known)) : NULL;

	if (!known)
		return NULL;
	known->place = place;
	known->offset = offset;
	insert(places->table, known);
	places->count++;
	return known;
}

void places_free(struct places *places)
{
	struct place_table *table = places->table;

	for (size_t i = 0; table && i < table->capacity; i++)
		free(table->slots[i]);
	for (struct place_table *older; table; table = older) {
		older = table->outgrown;
		free(table);
	}
}
