/* /proc/kallsyms kept as text, with a small index: a table of all of it would take tens of MB. */
#pragma once

#include "symbols/symtab.h"

struct kallsyms_line {
	uint64_t address;
	uint32_t offset;
	bool is_stored; /* for the user of the index */
};

/* Start one with `text`. */
struct kallsyms_index {
	struct buffer text;
	ARRAY(struct kallsyms_line) lines; /* by address */
};

/* These are false when out of memory. */
bool kallsyms_index_build(struct kallsyms_index *index);
/* Adds the symbol that may hold the address to `few`, with its neighbours. */
bool kallsyms_index_parse(const struct kallsyms_index *index, uint64_t address, struct symtab *few);
/* The last line at or below the address, or NULL. */
struct kallsyms_line *kallsyms_index_line(const struct kallsyms_index *index, uint64_t address);
/* Whether the line is of the kernel proper, whose code never changes. */
bool kallsyms_index_is_fixed(const struct kallsyms_index *index, const struct kallsyms_line *line);
void kallsyms_index_free(struct kallsyms_index *index);
