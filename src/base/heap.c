#include "base/heap.h"

static bool precedes(struct heap_entry a, struct heap_entry b)
{
	return a.key != b.key ? a.key < b.key : a.value < b.value;
}

static void place(struct heap *heap, size_t at, struct heap_entry entry)
{
	heap->items[at] = entry;
	if (heap->places)
		heap->places[entry.value] = at + 1;
}

/* Puts the entry where it belongs, starting from a vacant place. */
static void settle(struct heap *heap, size_t at, struct heap_entry entry)
{
	for (; at && precedes(entry, heap->items[(at - 1) / 2]); at = (at - 1) / 2)
		place(heap, at, heap->items[(at - 1) / 2]);
	for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
		child += child + 1 < heap->count &&
			 precedes(heap->items[child + 1], heap->items[child]);
		if (!precedes(heap->items[child], entry))
			break;
		place(heap, at, heap->items[child]);
	}
	place(heap, at, entry);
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
