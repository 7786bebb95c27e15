/* The search in arrays that are sorted by a 64-bit key, such as an address or a time. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* For array_sort() and qsort() of uint64_t: the lesser first. */
static inline int compare_u64(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

/* How many of an array's items have a `member` of at most `limit`. They are in its order. */
#define count_up_to(array, member, limit)                                         \
	count_keys_up_to((array)->items, (array)->count, sizeof(*(array)->items), \
			 offsetof(__typeof__(*(array)->items), member), limit)
/* The same for an array of uint64_t. */
#define count_values_up_to(array, limit) \
	count_keys_up_to((array)->items, (array)->count, sizeof(uint64_t), 0, limit)

static inline size_t count_keys_up_to(const void *items, size_t count, size_t size, size_t key_at,
				      uint64_t limit)
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (*(const uint64_t *)((const char *)items + middle * size + key_at) <= limit)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}
