/* The one `struct frame` for each address of each object, named when it is first asked for. */
#pragma once

#include "frames/frames.h"

/* Start one as {.meta = meta}. */
struct frame_names {
	struct meta *meta;
	uint64_t now;                   /* the time that names are wanted for */
	struct map kernel;              /* the symbol_key() of an address to its frame */
	struct map objects;             /* an object's number to such a map */
	ARRAY(struct frame *) outdated; /* that had no name yet */
	struct intern strings;
	uint32_t count;
};

/* These give NULL when out of memory. */
const struct frame *frame_of_kernel(struct frame_names *names, uint64_t address);
const struct frame *frame_of_user(struct frame_names *names, uint32_t id, uint64_t address);
/* "name" or "name+0x40". */
const char *name_within(struct frame_names *names, const struct symbol *symbol, uint64_t address);
void frame_names_free(struct frame_names *names);
