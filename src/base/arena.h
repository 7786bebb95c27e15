/*
 * Memory that is all freed at once, for analyses. Nothing here returns a failure: it leaves
 * through `escape`, so that the many small steps of an analysis need no checks of their own.
 */
#pragma once

#include <setjmp.h>

#include "base/array.h"
#include "base/error.h"
#include "base/intern.h"
#include "base/map.h"
#include "base/util.h"

/* Start one as {.err = err}, and setjmp(escape) before any use. */
struct arena {
	jmp_buf escape;
	struct error *err;
	struct map blocks; /* each by its address */
	size_t size;       /* of them all */
	void **released;   /* for each size of small piece, a list */
	ARRAY(struct map *) maps;
	struct intern texts;
	char *next;
	size_t left;
};

/* For when `err` has been filled in. */
__attribute__((noreturn)) void arena_escape(struct arena *arena);
/* Escapes with "out of memory" unless `ok`. */
static inline void arena_require(struct arena *arena, bool ok)
{
	if (__builtin_expect(!ok, 0)) {
		fail_memory(arena->err);
		arena_escape(arena);
	}
}

void *arena_alloc(struct arena *arena, size_t size); /* zeroed */
#define arena_new(arena, type) ((type *)arena_alloc(arena, sizeof(type)))
/* Gives back what is needed no more, with the size that it was asked for. Takes NULL. */
void arena_release(struct arena *arena, void *memory, size_t size);
#define arena_delete(arena, pointer) arena_release(arena, take(pointer), sizeof(*(pointer)))
const char *arena_intern(struct arena *arena, struct bytes text);
const char *arena_format(struct arena *arena, const char *format, ...) PRINTF_LIKE(2);

struct map *arena_map(struct arena *arena);
void *arena_map_add(struct arena *arena, struct map *map, uint64_t key, size_t size);
/* The value for `key`, first made of `size` zeroed bytes if absent. */
static inline void *arena_map_at(struct arena *arena, struct map *map, uint64_t key, size_t size)
{
	void *value = map_get(map, key);

	return value ? value : arena_map_add(arena, map, key, size);
}

/* As array_push(), for an ARRAY whose items are the arena's. They may move. */
void *arena_extend(struct arena *arena, void *items, size_t *count, size_t *capacity, size_t size);
#define arena_push(arena, array)                                                       \
	((typeof((array)->items))arena_extend(arena, &(array)->items, &(array)->count, \
					      &(array)->capacity, sizeof(*(array)->items)))
#define arena_drop(arena, array)                                                            \
	(arena_release(arena, (array)->items, (array)->capacity * sizeof(*(array)->items)), \
	 (array)->items = NULL, (void)((array)->count = (array)->capacity = 0))

void arena_free(struct arena *arena);
