/*
 * The programs and libraries that traced processes map. Each is opened as soon as it is mapped, so
 * that it can still be read after it is deleted.
 */
#pragma once

#include <pthread.h>
#include <sys/stat.h>

#include "capture/perf/jit_map.h"
#include "capture/perf/places.h"
#include "capture/perf/proc.h"
#include "file/meta.h"
#include "symbols/addresses.h"
#include "symbols/parser/parser.h"

enum name_detail {
	NAMES_WITH_DWARF,
	NAMES_ALONE,
	NO_NAMES,
};

struct object {
	uint32_t id;
	char *path;
	struct parsed_file file; /* its descriptor is -1 if it cannot be read */
	struct stat when_opened;
	uint64_t device, inode;     /* as mappings give them */
	struct image_layout layout; /* without code, unless it is an ELF file */
	struct jit_map *jit;        /* for code that comes from no file */
	unsigned idle_sweeps;
	bool is_being_named;

	struct places places;
	pthread_mutex_t lock;   /* for adding to these */
	struct addresses fresh; /* of the places that have yet to be named, or named again */
	struct mappings ruled;  /* ranges of addresses, whose `object` is an index into `rules` */
	ARRAY(const struct rule *) rules;
	struct intern rule_pool;
	bool defeats_parser;

	/* These belong to the thread that names. */
	struct addresses unnamed;
	struct map named; /* what the trace has */
	enum name_detail detail;
	bool has_variables, lacks_names;
};

/*
 * Start one with `machine` and `news`. When memory runs out, `failed` is set and stays set.
 * Any number of threads may be in objects_locate() at once. Each other call must be alone.
 */
struct objects {
	const struct machine *machine; /* NULL if no rules are wanted */
	struct meta *news;             /* hears of each new object */
	struct map by_id;
	struct map by_file;
	struct ids retired; /* since fresh places were last taken over */
	uint32_t last_id;
	_Atomic uint64_t now; /* when the records at hand were taken from the rings */
	uint32_t round;       /* how often fresh places were taken over */
	_Atomic bool failed;

	pthread_mutex_t parser_lock; /* for these */
	struct parser parser;        /* of layouts and rules, which cannot wait */
	unsigned hangs;
	struct strings complaints; /* that the user has yet to hear */
};

/* So that many bad files take no longer than a few. */
static inline uint64_t patience_after(uint64_t patience_ns, unsigned hangs)
{
	return patience_ns >> MIN(hangs, 4);
}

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

/* Asks the parser no more about it. Takes `parser_lock` to be held. */
void objects_give_up_on(struct objects *objects, struct object *object, const struct error *why);

/* Keeps these through the next sweep. */
void objects_keep(struct objects *objects, const struct mappings *mappings);
/* Closes those that nobody has kept for some sweeps. */
void objects_sweep(struct objects *objects, uint64_t now);
void objects_free(struct objects *objects);
