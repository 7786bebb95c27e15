/* The functions of a binary that a name or glob means. */
#pragma once

#include "base/array.h"
#include "symbols/user/elf_file.h"

struct match {
	const struct elf_symbol *symbol;
	char *name; /* short and demangled; an old version of a symbol ends with "@VERSION" */
};

struct matches {
	struct match *items; /* in order of address */
	size_t count;
	size_t capacity;
	bool by_glob;
};

/*
 * Tries the pattern as a whole name, then as a glob, then as the last part of a "scoped::name".
 * Clones and template instances go with their function. No match is an error that says why.
 */
int match_functions(struct elf_file *file, const char *pattern, struct matches *matches,
		    struct error *err);
/* Text to free, or NULL when out of memory. */
char *function_name(const struct elf_symbol *symbol);
void matches_free(struct matches *matches);
