/* Lists of addresses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/array.h"
#include "base/sorted.h"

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

static inline void addresses_sort(struct addresses *addresses)
{
	array_sort(addresses, compare_u64);
}
