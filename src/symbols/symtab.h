/* The symbols of one address space: the kernel with its modules, or one user object. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "base/intern.h"

struct symbol {
	uint64_t start;
	uint64_t size;
	const char *name;
	const char *module; /* "" in the kernel proper and in user objects */
	const char *file;   /* where it is defined; "" if unknown */
	uint32_t line;
	uint32_t order; /* set by the table: of several at one address, the first added stays */
	bool is_code;
};

/* A zeroed one is empty. Strings last as long as the table; a `struct symbol` until the next add.
 */
struct symtab {
	ARRAY(struct symbol) symbols;
	size_t sorted;
	struct intern strings;
	struct buffer
		kallsyms; /* text that is parsed at the first lookup, since few reports need it */
};

/* Copies the strings; NULL counts as "". False when out of memory. */
bool symtab_add(struct symtab *table, const struct symbol *symbol);
/* Brings `symbols` up to date and in order. Lookups do it themselves, and are then read-only. */
void symtab_settle(struct symtab *table);
/* The symbol that holds the address, or NULL: never merely the nearest. */
const struct symbol *symtab_find(struct symtab *table, uint64_t address);
const struct symbol *symtab_find_code(struct symtab *table, uint64_t address);
void symtab_free(struct symtab *table);
