#include "base/heap.h"

#include "base/sift.h"

static bool precedes(const struct heap_entry *a, const struct heap_entry *b)
{
	return a->key != b->key ? a->key < b->key : a->value < b->value;
}

/* Puts the entry where it belongs, starting from a vacant place. */
static void settle(struct heap *heap, size_t at, struct heap_entry entry)
{
	heap->items[at] = entry;

	size_t top = sift_up(heap, at, precedes);
	size_t bottom = top == at ? sift_down(heap, at, precedes) : at;

	if (!heap->places)
		return;
	/* All that have moved lie on the way from the one to the other. */
	for (size_t place = bottom + 1; place > top; place /= 2)
		heap->places[heap->items[place - 1].value] = place;
}

void heap_put(struct arena *arena, struct heap *heap, uint64_t key, uint32_t value)
{
	size_t known = heap->places ? heap->places[value] : 0;

	if (!known && heap->count < heap->capacity)
		heap->count++;
	else if (!known)
		arena_push(arena, heap);
	settle(heap, (known ? known : heap->count) - 1, (struct heap_entry){key, value});
}

struct heap_entry heap_pop(struct heap *heap)
{
	struct heap_entry least = heap->items[0];

	if (--heap->count)
		settle(heap, 0, heap->items[heap->count]);
	if (heap->places)
		heap->places[least.value] = 0;
	return least;
}
