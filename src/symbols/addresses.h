/* Lists of addresses, and the search in whatever is sorted by them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/array.h"

struct addresses {
	uint64_t *items;
	size_t count;
	size_t capacity;
};

static inline bool addresses_contain(const struct addresses *addresses, uint64_t wanted)
{
	array_each (address, addresses)
		if (*address == wanted)
			return true;
	return false;
}

static inline int compare_addresses(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

static inline void addresses_sort(struct addresses *addresses)
{
	array_sort(addresses, compare_addresses);
}

/* How many of an array's items have a `member` of at most `address`. They are in its order. */
#define count_up_to(array, member, address)                                       \
	count_keys_up_to((array)->items, (array)->count, sizeof(*(array)->items), \
			 offsetof(__typeof__(*(array)->items), member), address)
/* The same for an array of uint64_t. */
#define count_values_up_to(array, limit) \
	count_keys_up_to((array)->items, (array)->count, sizeof(uint64_t), 0, limit)

static inline size_t count_keys_up_to(const void *items, size_t count, size_t size, size_t key_at,
				      uint64_t address)
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (*(const uint64_t *)((const char *)items + middle * size + key_at) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}
