#include "base/map.h"

#include <stdlib.h>

#define LARGE (1 << 16)

static bool grow(struct map *map)
{
	struct map grown = {.capacity = map->capacity ? map->capacity * 2 : 8, .count = map->count};

	grown.slots = calloc(grown.capacity, sizeof(*grown.slots));
	if (!grown.slots)
		return false;
	map_each (slot, map)
		*map_probe(&grown, slot->key) = *slot;
	free(map->slots);
	*map = grown;
	return true;
}

bool map_put(struct map *map, uint64_t key, void *value)
{
	/* A small one is kept sparse for speed; a large one misses the cache in any case. */
	size_t most = map->capacity < LARGE ? map->capacity / 2 : map->capacity / 5 * 4;

	if (map->count >= most && !grow(map))
		return false;
	struct map_slot *slot = map_probe(map, key);

	map->count += !slot->value;
	*slot = (struct map_slot){key, value};
	return true;
}

void *map_obtain(struct map *map, uint64_t key, size_t size)
{
	void *value = map_get(map, key);

	if (value)
		return value;
	value = calloc(1, size);
	if (value && map_put(map, key, value))
		return value;
	free(value);
	return NULL;
}

void *map_remove(struct map *map, uint64_t key)
{
	void *value = map_get(map, key);

	if (!value)
		return NULL;
	size_t mask = map->capacity - 1, hole = map_probe(map, key) - map->slots;

	/* Pull back the entries that had to step over this one, so that no chain is broken. */
	for (size_t i = (hole + 1) & mask; map->slots[i].value; i = (i + 1) & mask) {
		if (((i - map_home(map, map->slots[i].key)) & mask) >= ((i - hole) & mask)) {
			map->slots[hole] = map->slots[i];
			hole = i;
		}
	}
	map->slots[hole].value = NULL;
	map->count--;
	return value;
}

struct map_slot *map_slot_from(const struct map *map, size_t index)
{
	for (; index < map->capacity; index++)
		if (map->slots[index].value)
			return &map->slots[index];
	return NULL;
}

void map_free(struct map *map)
{
	free(map->slots);
	*map = (struct map){0};
}

void map_free_values(struct map *map)
{
	for (size_t i = 0; i < map->capacity; i++)
		free(map->slots[i].value);
	map_free(map);
}
