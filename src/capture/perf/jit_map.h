/*
 * The names that a JIT compiler gives its code, in /tmp/perf-PID.map or a jitdump file. The map's
 * lines have no times, so they are dated by watching the file grow.
 */
#pragma once

#include <sys/stat.h>

#include "symbols/history.h"
#include "symbols/jit/jit_process.h"
#include "symbols/jit/jitdump.h"

/* The file was written after one look, and last at `written_at`. Times are the trace's. */
struct jit_growth {
	uint64_t size;
	uint64_t looked_before, written_at;
};

struct jit_map {
	struct jit_process process;
	int folder;
	int fd, dump_handle, dump_fd; /* -1 until there is one. A dump takes the map's place */
	_Atomic uint64_t looked_at;
	struct stat last_seen;
	ARRAY(struct jit_growth) seen;

	/* These belong to the thread that names. */
	ARRAY(struct jit_growth) unread;
	int unread_fd;
	bool reads_dump;
	struct jitdump dump;
	uint64_t read_to;
	struct buffer last_read; /* tells whether the file has been written anew */
	struct symbol_history code;
};

/* Notes where the process would keep its map, while it lives. NULL when out of memory. */
struct jit_map *jit_map_new(pid_t process);
void jit_map_free(struct jit_map *map);
/* Takes over an O_PATH descriptor, which may be -1. */
void jit_map_use_dump(struct jit_map *map, int handle);

/* These are false when out of memory. A look is quick, and reads nothing. */
bool jit_map_look(struct jit_map *map, uint64_t now);
/* Takes a last look, and passes all on to the next refresh. No other thread may use the map. */
bool jit_map_hand_over(struct jit_map *map, uint64_t now);
/* Adds what is new to `code`. The trace's clock is `lead_ns` ahead of CLOCK_MONOTONIC. */
bool jit_map_refresh(struct jit_map *map, int64_t lead_ns);
/* Adds whole lines of "START SIZE NAME". One that overlaps others replaces them at `ts`. */
bool jit_map_parse(struct jit_map *map, struct bytes text, uint64_t ts);
