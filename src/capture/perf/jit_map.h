/*
 * The names that a JIT compiler gives its code, in /tmp/perf-PID.map. Its lines have no times, so
 * they are dated by watching the file grow.
 */
#pragma once

#include <sys/stat.h>

#include "symbols/history.h"

/* The file was written after one look, and last at `written_at`. Times are the trace's. */
struct jit_growth {
	uint64_t size;
	uint64_t looked_before, written_at;
};

struct jit_map {
	char name[32];
	int folder, fd;
	/* A file of another user's, or one older than the process, is not about this process. */
	uid_t owner;
	time_t born;
	uint64_t looked_at;
	struct stat last_seen;
	ARRAY(struct jit_growth) seen;

	/* These belong to the thread that names. */
	ARRAY(struct jit_growth) unread;
	uint64_t read_to;
	struct buffer last_read; /* tells whether the file has been written anew */
	struct symbol_history code;
};

/* Notes where the process would keep its map, while it lives. NULL when out of memory. */
struct jit_map *jit_map_new(pid_t process);
void jit_map_free(struct jit_map *map);

/* These are false when out of memory. A look is quick, and reads nothing. */
bool jit_map_look(struct jit_map *map, uint64_t now);
/* Takes a last look, and passes all on to the next refresh. No other thread may use the map. */
bool jit_map_hand_over(struct jit_map *map, uint64_t now);
/* Adds the new lines to `code`. */
bool jit_map_refresh(struct jit_map *map);
/* Adds whole lines of "START SIZE NAME". One that overlaps others replaces them at `ts`. */
bool jit_map_parse(struct jit_map *map, struct bytes text, uint64_t ts);
