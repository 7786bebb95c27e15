#include "base/tape.h"

#include <stdalign.h>
#include <string.h>

#include "base/io.h"

#define FRESH_SIZE (4 << 20)
#define CACHE_BITS 11

struct cached_block {
	uint64_t end; /* in the file; 0 if it holds nothing */
	alignas(uint64_t) char records[TAPE_BLOCK * LARGEST_TAPE_RECORD];
};

static __attribute__((noreturn)) void give_up(struct tape_store *store, const char *verb)
{
	(void)fail_errno(store->arena->err, "cannot %s a scratch file", verb);
	error_hint(store->arena->err, "Set TMPDIR to a folder with room.");
	arena_escape(store->arena);
}

static void spill(struct tape_store *store)
{
	if (store->fd < 0 && (store->fd = open_scratch_file()) < 0)
		give_up(store, "make");
	if (write_all(store->fd, store->fresh, store->fresh_size))
		give_up(store, "write");
	store->written += store->fresh_size;
	store->fresh_size = 0;
}

static void store_tail(struct tape_store *store, struct tape *tape, size_t size)
{
	size_t bytes = tape->tail.count * size;

	if (!store->fresh)
		store->fresh = arena_alloc(store->arena, FRESH_SIZE);
	if (store->fresh_size + bytes > FRESH_SIZE)
		spill(store);
	*arena_push(store->arena, &tape->blocks) = store->written + store->fresh_size;
	memcpy(store->fresh + store->fresh_size, tape->tail.items, bytes);
	store->fresh_size += bytes;
	tape->tail.count = 0;
}

void tape_add(struct tape_store *store, struct tape *tape, const void *record, size_t size)
{
	void *place = tape->tail.count < tape->tail.capacity
			      ? tape->tail.items + size * tape->tail.count++
			      : arena_extend(store->arena, &tape->tail.items, &tape->tail.count,
					     &tape->tail.capacity, size);

	memcpy(place, record, size);
	tape->count++;
	if (tape->tail.count == TAPE_BLOCK)
		store_tail(store, tape, size);
}

void tape_seal(struct tape_store *store, struct tape *tape, size_t size)
{
	if (tape->tail.count)
		store_tail(store, tape, size);
	arena_release(store->arena, take(tape->tail.items), tape->tail.capacity * size);
	tape->tail.capacity = 0;
}

static const char *load(struct tape_store *store, uint64_t start, size_t bytes)
{
	if (!store->cache)
		store->cache = arena_alloc(store->arena, sizeof(*store->cache) << CACHE_BITS);
	struct cached_block *block =
		&store->cache[start * 0x9e3779b97f4a7c15ULL >> (64 - CACHE_BITS)];

	if (unlikely(block->end != start + bytes) &&
	    pread_all(store->fd, block->records, bytes, start) != (ssize_t)bytes)
		give_up(store, "read");
	block->end = start + bytes;
	return block->records;
}

const void *tape_at(struct tape_store *store, const struct tape *tape, uint64_t index, size_t size)
{
	uint64_t number = index / TAPE_BLOCK;
	size_t within = index % TAPE_BLOCK * size;

	if (number == tape->blocks.count)
		return tape->tail.items + within;
	uint64_t start = tape->blocks.items[number];

	if (start >= store->written)
		return store->fresh + (start - store->written) + within;
	return load(store, start, MIN(tape->count - number * TAPE_BLOCK, TAPE_BLOCK) * size) +
	       within;
}

void tape_free(struct tape_store *store, struct tape *tape, size_t size)
{
	arena_drop(store->arena, &tape->blocks);
	arena_release(store->arena, tape->tail.items, tape->tail.capacity * size);
	*tape = (struct tape){0};
}

void tape_store_close(struct tape_store *store)
{
	arena_release(store->arena, take(store->fresh), FRESH_SIZE);
	arena_release(store->arena, take(store->cache), sizeof(*store->cache) << CACHE_BITS);
	if (store->fd >= 0)
		close(take_fd(&store->fd));
}
