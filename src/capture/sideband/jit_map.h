/* The names that a JIT compiler gives its code, in /tmp/perf-PID.map. */
#pragma once

#include <sys/types.h>

#include "symbols/symtab.h"
#include "symbols/unwind/mappings.h"

struct jit_map {
	char name[32];
	int folder, fd;
	/* A file of another user's, or one older than the process, is not about this process. */
	uid_t owner;
	time_t born;
	uint64_t read_to;
	struct mappings code; /* `object` is an index into `names` */
	struct strings names;
};

/* Notes where the process would keep its map, while it lives. NULL when out of memory. */
struct jit_map *jit_map_new(pid_t process);
void jit_map_free(struct jit_map *map);
/* Reads the lines that were added since the last time. False when out of memory. */
bool jit_map_refresh(struct jit_map *map);
/* Adds whole lines of "START SIZE NAME". A later one replaces what it overlaps. */
bool jit_map_parse(struct jit_map *map, struct bytes text);
bool jit_map_find(const struct jit_map *map, uint64_t address, struct symbol *symbol);
