/* The executable mappings of one process. A zeroed one is empty. */
#pragma once

#include <stdint.h>

#include "base/array.h"

struct mapping {
	uint64_t start, end;
	uint64_t offset; /* in the file, of `start` */
	uint32_t object;
};

/* In order, and without overlaps. */
struct mappings {
	struct mapping *items;
	size_t count;
	size_t capacity;
};

/* Replaces whatever it overlaps, as mmap() does. These are false when out of memory. */
bool mappings_add(struct mappings *mappings, const struct mapping *added);
bool mappings_copy(struct mappings *to, const struct mappings *from);
/* The one that holds the address, or NULL. */
struct mapping *mappings_find(const struct mappings *mappings, uint64_t address);
/* The last one that starts at or below the address, or NULL. */
struct mapping *mappings_before(const struct mappings *mappings, uint64_t address);
void mappings_free(struct mappings *mappings);

static inline uint64_t mapping_offset(const struct mapping *mapping, uint64_t address)
{
	return address - mapping->start + mapping->offset;
}
