/* The text form of /proc/kallsyms. */
#pragma once

#include "symbols/symtab.h"

/*
 * Adds the symbols, each ending where the next begins. Malformed lines and hidden (zero) addresses
 * are passed over. False when out of memory.
 */
bool kallsyms_parse(struct symtab *table, struct bytes text);
/* Text that parses back to the same table: a marker line ends each symbol that a gap follows. */
void kallsyms_write(struct symtab *table, struct buffer *text);
