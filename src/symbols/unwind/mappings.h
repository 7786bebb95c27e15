/* The executable mappings of one process. A zeroed one is empty. */
#pragma once

#include <stdint.h>

#include "base/array.h"
#include "base/bytes.h"

/* A new mapping, from a perf record or from /proc/PID/maps. */
struct mapped_file {
	uint32_t process;
	uint64_t start, end, offset;
	uint64_t device, inode;
	uint64_t generation;   /* of the inode; 0 if unknown */
	struct bytes build_id; /* a record may have this in place of the inode */
	const char *path;
	bool is_code;
	uint64_t age_ns; /* how long ago it was mapped; 0 if unknown */
};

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

/* Whether code that is mapped under this name comes from no file. */
bool is_anonymous_path(const char *path);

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
