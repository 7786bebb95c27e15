/*
 * A hash map from 64-bit keys to pointers, flat because it is consulted for every event.
 * A zeroed one is empty. Values are never NULL.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map_slot {
	uint64_t key;
	void *value;
};

struct map {
	struct map_slot *slots;
	size_t capacity; /* a power of two */
	size_t count;
};

static inline size_t map_home(const struct map *map, uint64_t key)
{
	return ((key ^ key >> 32) * 0x9e3779b97f4a7c15ULL >> 32) & (map->capacity - 1);
}

static inline struct map_slot *map_probe(const struct map *map, uint64_t key)
{
	size_t i = map_home(map, key);

	while (map->slots[i].value && map->slots[i].key != key)
		i = (i + 1) & (map->capacity - 1);
	return &map->slots[i];
}

static inline void *map_get(const struct map *map, uint64_t key)
{
	return map->count ? map_probe(map, key)->value : NULL;
}

/* Adds or replaces. False when out of memory. */
bool map_put(struct map *map, uint64_t key, void *value);
/* The value for `key`, first made of `size` zeroed bytes if absent. NULL when out of memory. */
void *map_obtain(struct map *map, uint64_t key, size_t size);
/* Returns the value that was there. Not for use inside map_each. */
void *map_remove(struct map *map, uint64_t key);
void map_free(struct map *map);
/* Also calls free() on every value. */
void map_free_values(struct map *map);

static inline uint64_t map_pair(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}

/* The first slot in use from `index` on, or NULL. */
struct map_slot *map_slot_from(const struct map *map, size_t index);

/* Declares `slot`, a pointer to each slot in use, in no particular order. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `slot` is a name being declared */
#define map_each(slot, map)                                       \
	for (struct map_slot *slot = map_slot_from(map, 0); slot; \
	     slot = map_slot_from(map, slot - (map)->slots + 1))
/* NOLINTEND(bugprone-macro-parentheses) */
