/*
 * The names of code that comes and goes, as a JIT's, a module's or a BPF program does. It hands a
 * trace just those symbols, with their times, that the trace's addresses may stand for.
 */
#pragma once

#include "symbols/addresses.h"
#include "symbols/symtab.h"
#include "symbols/unwind/mappings.h"

struct history_entry {
	struct symbol symbol;
	bool is_stored;
};

/* A zeroed one is empty. */
struct symbol_history {
	ARRAY(struct history_entry) entries;
	struct mappings current; /* `object` is an index into `entries` */
	/* Entries replaced in this round, after those of the one before. */
	ARRAY(uint32_t) replaced;
	size_t replaced_before;
	struct intern strings;
};

/* The newest symbol at the address, which may be one with an empty name; or NULL. */
const struct symbol *symbol_history_find(const struct symbol_history *history, uint64_t address);
/* The start of the first symbol above the address, or UINT64_MAX. */
uint64_t symbol_history_next(const struct symbol_history *history, uint64_t address);
/* Whether any symbol has held a part of this one's place. */
bool symbol_history_overlaps(const struct symbol_history *history, const struct symbol *symbol);

/* These are false when out of memory. The symbol's time is moved past those that it replaces. */
bool symbol_history_add(struct symbol_history *history, const struct symbol *symbol);
/*
 * Ends a round: adds to `trace` what the addresses, which it sorts, were called during this round
 * and the one before. No symbol is added twice.
 */
bool symbol_history_store(struct symbol_history *history, struct addresses *seen,
			  struct symtab *trace);
void symbol_history_free(struct symbol_history *history);
