/* The programs and libraries that a trace's stacks pass through, by the number that stacks use. */
#pragma once

#include "base/map.h"
#include "symbols/inlines.h"
#include "symbols/jit/jit_process.h"
#include "symbols/symtab.h"

/* Objects are numbered from 1. In a stack, 0 goes with an address that no object holds. */
#define MAX_OBJECT_ID (UINT32_MAX - 1)
#define MAX_OBJECT_SEGMENTS 16

/* A run of the file that holds code: it turns a mapping's offset into the object's own address. */
struct object_segment {
	uint64_t offset, size, address;
};

struct object_note {
	const char *path;     /* "" if unknown; "[vdso]" and the like for what is no file */
	const char *build_id; /* in hex; "" if there is none */
	/* None if the file could not be read. Its addresses are then offsets in the file. */
	struct object_segment segments[MAX_OBJECT_SEGMENTS];
	uint32_t segment_count;
	struct symtab symbols;  /* those in use, demangled, at the object's own addresses */
	struct symtab nameless; /* functions without a symbol, from the unwind table */
	struct inlines inlines;
	struct jit_process jit; /* its pid is 0 unless this is JIT code that has lacked names */
	bool has_late_names;    /* from a map that this reader found; never stored */
	uint64_t retired_at;    /* no later event uses it; 0 if that is not known */
	struct intern strings;  /* the path and the build id */
};

struct meta;

/* The note, made empty if there was none. It keeps its address. NULL when out of memory. */
struct object_note *meta_object(struct meta *meta, uint32_t id);
/* The same, with the path and build id set to copies of these. */
struct object_note *meta_set_object(struct meta *meta, uint32_t id, const char *path,
				    const char *build_id);
void meta_remove_object(struct meta *meta, uint32_t id);
void meta_free_objects(struct meta *meta);

/* The object's own address for an offset in its file. */
uint64_t object_address(const struct object_note *object, uint64_t offset);
