/* From an address to its source: its line, and the functions that were inlined there. */
#pragma once

#include "symbols/inlines.h"
#include "symbols/user/elf_file.h"

struct source_line {
	const char *file; /* or NULL. A relative one starts from compilation_folder() */
	uint32_t line;
};

/* Outermost first. Returns how many. */
size_t inlined_copies_at(struct elf_file *file, uint64_t address, Dwarf_Die copies[MOST_INLINED]);
/* Mangled, if the compiler says how. */
const char *inlined_name(Dwarf_Die *copy);

bool line_at(Dwarf_Die *unit, uint64_t address, struct source_line *found);
struct source_line line_that_inlined(Dwarf_Die *unit, Dwarf_Die *copy);
/* NULL if unknown. */
const char *compilation_folder(Dwarf_Die *unit);
