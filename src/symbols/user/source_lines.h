/* From the source to the code: lines, and functions that were inlined. */
#pragma once

#include "symbols/user/function_body.h"

/*
 * Adds the first address of a line in each copy of its function, inlined ones too. `source` is the
 * end of a path. If the line has no code, the error names the next one that has.
 */
int find_source_line(struct elf_file *file, const char *source, uint32_t line,
		     struct addresses *addresses, struct error *err);
/* Whether DWARF knows an inlined function of this name, which has no "scope::". */
bool has_inlined_function(struct elf_file *file, const char *name);
/* How often the function at the address is also inlined, within its own source file. */
size_t count_inlined_copies(struct elf_file *file, uint64_t function);
