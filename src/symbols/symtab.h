/* The symbols of one address space: the kernel with its modules, or one user object. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "base/intern.h"

struct symbol {
	uint64_t start;
	uint64_t size;
	const char *name;   /* "" with `since`: the code that was here has gone */
	const char *module; /* "" in the kernel proper and in user objects */
	const char *file;   /* where it is defined; "" if unknown */
	/* From this time on, it replaces what it overlaps. 0 for one that was always there. */
	uint64_t since;
	uint64_t reach; /* set by the table: the highest end of this and all before it */
	uint32_t line;
	uint32_t order; /* set by the table: of several for one place and time, the first added
			   stays */
	bool is_code;
};

/* A zeroed one is empty. Strings last as long as the table; a `struct symbol` until the next add.
 */
struct symtab {
	ARRAY(struct symbol) symbols;
	size_t sorted;
	bool is_dated; /* some symbol has `since` */
	struct intern strings;
	struct buffer
		kallsyms; /* text that is parsed at the first lookup, since few reports need it */
};

/* Copies the strings; NULL counts as "". False when out of memory. */
bool symtab_add(struct symtab *table, const struct symbol *symbol);
/* Brings `symbols` up to date and in order. Lookups do it themselves, and are then read-only. */
void symtab_settle(struct symtab *table);
/* The symbol that holds the address at the time `ts`, or NULL: never merely the nearest. */
const struct symbol *symtab_find(struct symtab *table, uint64_t address, uint64_t ts);
const struct symbol *symtab_find_code(struct symtab *table, uint64_t address, uint64_t ts);
void symtab_free(struct symtab *table);

/* A key for an address within `symbol`, which may be NULL, that differs for each name it has had.
 */
static inline uint64_t symbol_key(const struct symbol *symbol, uint64_t address)
{
	return symbol && symbol->since ? address ^ (uintptr_t)symbol->name * 0x9e3779b97f4a7c15ULL
				       : address;
}
