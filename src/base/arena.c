#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>

#define BLOCK_SIZE (64 << 10)
#define LARGEST_SMALL (BLOCK_SIZE / 4)
#define ALIGNMENT 16

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(memory, size)
#define ASAN_UNPOISON_MEMORY_REGION(memory, size)
#endif

void arena_escape(struct arena *arena)
{
	longjmp(arena->escape, 1);
}

static void *new_block(struct arena *arena, size_t size)
{
	void *block = calloc(1, size);

	if (block && !map_put(&arena->blocks, (uintptr_t)block, block))
		free(take(block));
	arena_require(arena, block);
	arena->size += size;
	return block;
}

static void **list_for(const struct arena *arena, size_t size)
{
	return &arena->released[(MAX(size, 1) - 1) / ALIGNMENT];
}

void *arena_alloc(struct arena *arena, size_t size)
{
	if (size > LARGEST_SMALL)
		return new_block(arena, size);
	size = roundup(MAX(size, 1), ALIGNMENT);
	void **used = arena->released ? *list_for(arena, size) : NULL;

	if (used) {
		ASAN_UNPOISON_MEMORY_REGION(used, size);
		*list_for(arena, size) = *used;
		return memset(used, 0, size);
	}
	if (size > arena->left) {
		arena->next = new_block(arena, BLOCK_SIZE);
		arena->left = BLOCK_SIZE;
	}
	arena->left -= size;
	arena->next += size;
	return arena->next - size;
}

void arena_release(struct arena *arena, void *memory, size_t size)
{
	if (!memory)
		return;
	if (size > LARGEST_SMALL) {
		free(map_remove(&arena->blocks, (uintptr_t)memory));
		arena->size -= size;
		return;
	}
	if (!arena->released)
		arena->released = new_block(arena, LARGEST_SMALL / ALIGNMENT * sizeof(void *));
	*(void **)memory = *list_for(arena, size);
	*list_for(arena, size) = memory;
	ASAN_POISON_MEMORY_REGION(memory, roundup(MAX(size, 1), ALIGNMENT));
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

/* A large piece is a block, which the allocator can often extend or remap without a copy. */
static void *enlarge(struct arena *arena, void *memory, size_t size, size_t new_size)
{
	if (size > LARGEST_SMALL && map_remove(&arena->blocks, (uintptr_t)memory)) {
		void *moved = realloc(memory, new_size);
		bool is_kept =
			map_put(&arena->blocks, (uintptr_t)(moved ?: memory), moved ?: memory);

		arena_require(arena, is_kept && moved);
		arena->size += new_size - size;
		return moved;
	}
	void *moved = arena_alloc(arena, new_size);

	if (size)
		memcpy(moved, memory, size);
	arena_release(arena, memory, size);
	return moved;
}

void *arena_extend(struct arena *arena, void *items, size_t *count, size_t *capacity, size_t size)
{
	char *memory;

	memcpy(&memory, items, sizeof(memory));
	if (*count == *capacity) {
		size_t grown = MAX(*capacity * 2, 2);

		memory = enlarge(arena, memory, *capacity * size, grown * size);
		memcpy(items, &memory, sizeof(memory));
		*capacity = grown;
	}
	return memset(memory + (*count)++ * size, 0, size);
}

void arena_free(struct arena *arena)
{
	array_each (map, &arena->maps)
		map_free(*map);
	array_free(&arena->maps);
	map_free_values(&arena->blocks);
	intern_free(&arena->texts);
	arena->released = NULL;
	arena->left = arena->size = 0;
}
