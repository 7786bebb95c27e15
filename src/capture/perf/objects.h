/*
 * The programs and libraries that traced processes map. Each is opened as soon as it is mapped, so
 * that it can still be read after it is deleted.
 */
#pragma once

#include <sys/stat.h>

#include "capture/perf/jit_map.h"
#include "capture/perf/proc.h"
#include "file/meta.h"
#include "symbols/addresses.h"
#include "symbols/unwind/image.h"
#include "symbols/unwind/unwind.h"

struct object {
	uint32_t id;
	char *path;
	int fd; /* -1 if it cannot be read */
	struct stat when_opened;
	uint64_t device, inode; /* as mappings give them */
	struct image *image;    /* or NULL */
	struct map places;      /* an offset in the file to its struct place */
	struct addresses fresh; /* of the places that have yet to be named, or named again */
	unsigned idle_sweeps;

	struct jit_map *jit; /* for code that comes from no file */

	/* These belong to the thread that names. */
	struct elf_file *symbols;
	bool tried_symbols;
	struct addresses unnamed;
	struct map named; /* the starts of the symbols that the trace has */
};

/* Start one with `machine` and `news`. When memory runs out, `failed` is set and stays set. */
struct objects {
	const struct machine *machine; /* NULL if no rules are wanted */
	struct meta *news;             /* hears of each new object */
	struct map by_id;
	struct map by_file;
	uint32_t last_id;
	uint64_t now;   /* when the records at hand were taken from the rings */
	uint32_t round; /* how often fresh places were taken over */
	bool failed;
};

/*
 * Says which object is mapped where. `jit` is the id of the process's object for code that comes
 * from no file, or 0 until there is one. False when out of memory.
 */
bool objects_map(struct objects *objects, const struct mapped_file *file, uint32_t *jit,
		 struct mapping *mapping);
/* NULL if nothing is mapped at the address. */
const struct place *objects_locate(struct objects *objects, const struct mappings *mappings,
				   uint64_t address);
/* False once the file has been written to: it then says nothing about what was mapped. */
bool object_is_intact(const struct object *object);

/* Keeps these through the next sweep. */
void objects_keep(struct objects *objects, const struct mappings *mappings);
/* Closes those that nobody has kept for some sweeps. Not while they are being named. */
void objects_sweep(struct objects *objects, uint64_t now);
void objects_free(struct objects *objects);
