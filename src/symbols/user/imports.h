/* What an ELF file takes from others. */
#pragma once

#include "base/array.h"
#include "base/map.h"
#include "symbols/user/elf_file.h"

/* The symbol whose address the loader puts at `slot`, or NULL. */
const char *import_at_slot(struct elf_file *file, uint64_t slot);
/* Adds the name for each such slot, and for those that one of the file's own IFUNCs fills. */
void imports_by_slot(struct elf_file *file, struct map *names);
/* These are false when out of memory. */
bool imports_list(struct elf_file *file, struct strings *symbols);
/* The values of a tag such as DT_NEEDED or DT_RUNPATH, split at colons. */
bool imports_dynamic_strings(struct elf_file *file, int64_t tag, struct strings *values);
