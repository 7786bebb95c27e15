/* What an ELF file takes from others. */
#pragma once

#include "base/array.h"
#include "symbols/user/elf_file.h"

/* The symbol whose address the loader puts at `slot`, or NULL. */
const char *import_at_slot(struct elf_file *file, uint64_t slot);
/* These are false when out of memory. */
bool imports_list(struct elf_file *file, struct strings *symbols);
/* The values of a tag such as DT_NEEDED or DT_RUNPATH, split at colons. */
bool imports_dynamic_strings(struct elf_file *file, int64_t tag, struct strings *values);
