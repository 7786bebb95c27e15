#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/util.h"

#define BLOCK_SIZE (64 << 10)
#define ALIGNMENT 16

void arena_escape(struct arena *arena)
{
	longjmp(arena->escape, 1);
}

static void *new_block(struct arena *arena, size_t size)
{
	arena_require(arena, array_reserve(&arena->blocks, arena->blocks.count + 1));
	void *block = calloc(1, size);

	arena_require(arena, block);
	return arena->blocks.items[arena->blocks.count++] = block;
}

void *arena_alloc(struct arena *arena, size_t size)
{
	if (size > BLOCK_SIZE / 4)
		return new_block(arena, size);
	size = roundup(MAX(size, 1), ALIGNMENT);
	if (size > arena->left) {
		arena->next = new_block(arena, BLOCK_SIZE);
		arena->left = BLOCK_SIZE;
	}
	arena->left -= size;
	arena->next += size;
	return arena->next - size;
}

const char *arena_intern(struct arena *arena, struct bytes text)
{
	const char *kept = intern(&arena->texts, text);

	arena_require(arena, kept);
	return kept;
}

const char *arena_format(struct arena *arena, const char *format, ...)
{
	char text[4096];

	FORMAT_INTO(text, format);
	return arena_intern(arena, bytes_of(text));
}

struct map *arena_map(struct arena *arena)
{
	struct map *map = arena_new(arena, struct map);

	arena_require(arena, array_add(&arena->maps, map));
	return map;
}

void *arena_map_add(struct arena *arena, struct map *map, uint64_t key, size_t size)
{
	void *value = arena_alloc(arena, size);

	arena_require(arena, map_put(map, key, value));
	return value;
}

void *arena_extend(struct arena *arena, void *items, size_t *count, size_t *capacity, size_t size)
{
	char *memory;

	memcpy(&memory, items, sizeof(memory));
	if (*count == *capacity) {
		size_t grown = MAX(*capacity * 2, 2);
		char *moved = arena_alloc(arena, grown * size);

		if (*count)
			memcpy(moved, memory, *count * size);
		memory = moved;
		memcpy(items, &memory, sizeof(memory));
		*capacity = grown;
	}
	return memset(memory + (*count)++ * size, 0, size);
}

void arena_free(struct arena *arena)
{
	array_each (map, &arena->maps)
		map_free(*map);
	array_each (block, &arena->blocks)
		free(*block);
	array_free(&arena->maps);
	array_free(&arena->blocks);
	intern_free(&arena->texts);
	arena->left = 0;
}
