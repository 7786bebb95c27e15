/* The text form of /proc/kallsyms. */
#pragma once

#include "symbols/symtab.h"

#define BPF_MODULE "bpf"
/* Absolute symbols are no addresses. A module that is starting up also lists what it imports. */
#define KALLSYMS_PLACELESS_TYPES "AaUu"

/*
 * Adds the symbols, each ending where the next begins. Malformed lines and hidden (zero) addresses
 * are passed over. False when out of memory.
 */
bool kallsyms_parse(struct symtab *table, struct bytes text);
/* The end of the text from the first line that has a module's name, or the like. */
struct bytes kallsyms_beyond_kernel(struct bytes text);
/* Code that the kernel makes itself has a name in that place too, such as "bpf". */
bool kallsyms_is_module(const char *module);
/*
 * Text that parses back to the same table: a marker line ends each symbol that a gap follows. It
 * has no times, so addresses that changed their name are left out.
 */
void kallsyms_write(struct symtab *table, struct buffer *text);
