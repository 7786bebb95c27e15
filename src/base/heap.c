#include "base/heap.h"

static bool precedes(struct heap_entry a, struct heap_entry b)
{
	return a.key != b.key ? a.key < b.key : a.value < b.value;
}

/* Puts the entry where it belongs, starting from a vacant place. */
static void settle(struct heap *heap, size_t at, struct heap_entry entry)
{
	for (; at && precedes(entry, heap->items[(at - 1) / 2]); at = (at - 1) / 2)
		heap->items[at] = heap->items[(at - 1) / 2];
	for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
		child += child + 1 < heap->count &&
			 precedes(heap->items[child + 1], heap->items[child]);
		if (!precedes(heap->items[child], entry))
			break;
		heap->items[at] = heap->items[child];
	}
	heap->items[at] = entry;
}

void heap_put(struct arena *arena, struct heap *heap, uint64_t key, uint32_t value)
{
	arena_push(arena, heap);
	settle(heap, heap->count - 1, (struct heap_entry){key, value});
}

struct heap_entry heap_pop(struct heap *heap)
{
	struct heap_entry least = heap->items[0];

	if (--heap->count)
		settle(heap, 0, heap->items[heap->count]);
	return least;
}
