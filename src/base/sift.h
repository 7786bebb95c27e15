/*
 * Keeps an ARRAY of any type in the order of a binary heap, the least item first. `is_before` takes
 * pointers to two items. Each macro moves the item at `from`, and gives the index that it ends at.
 */
#pragma once

#include <stddef.h>

/* For an item that has been added at the end, or has become less. */
#define sift_up(array, from, is_before)                                         \
	({                                                                      \
		__auto_type up_items = (array)->items;                          \
		size_t up_at = (from);                                          \
		__auto_type rising = up_items[up_at];                           \
                                                                                \
		for (; up_at && is_before(&rising, &up_items[(up_at - 1) / 2]); \
		     up_at = (up_at - 1) / 2)                                   \
			up_items[up_at] = up_items[(up_at - 1) / 2];            \
		up_items[up_at] = rising;                                       \
		up_at;                                                          \
	})

/* For an item that has become greater. It does no harm to an array that has just been emptied. */
#define sift_down(array, from, is_before)                                                     \
	({                                                                                    \
		__auto_type down_items = (array)->items;                                      \
		size_t down_at = (from), down_count = (array)->count;                         \
		__auto_type sinking = down_items[down_at];                                    \
                                                                                              \
		for (size_t child; (child = 2 * down_at + 1) < down_count; down_at = child) { \
			child += child + 1 < down_count &&                                    \
				 is_before(&down_items[child + 1], &down_items[child]);       \
			if (!is_before(&down_items[child], &sinking))                         \
				break;                                                        \
			down_items[down_at] = down_items[child];                              \
		}                                                                             \
		down_items[down_at] = sinking;                                                \
		down_at;                                                                      \
	})
