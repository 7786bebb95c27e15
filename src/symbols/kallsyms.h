/* The text form of /proc/kallsyms. */
#pragma once

#include "symbols/symtab.h"

#define BPF_MODULE "bpf"
/* The name on a line that only ends the symbol before it. */
#define KALLSYMS_GAP "[unknown]"

/* "ffffffffc0a01000 t ext4_read\t[ext4]", pointing into the text. */
struct kallsyms_entry {
	const char *line;
	uint64_t address;          /* 0 if the kernel hides it */
	struct bytes name, module; /* no module for the kernel proper */
	bool is_code;
};

/* Takes the next symbol off the text, passing over malformed lines. False when none is left. */
bool kallsyms_next(struct bytes *text, struct kallsyms_entry *entry);
/* Adds those with an address, each ending where the next begins. False when out of memory. */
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
