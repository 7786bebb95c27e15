/* The functions that an unwind table knows. Only with HAVE_ELF. */
#pragma once

#include "base/array.h"
#include "symbols/user/code.h"

/* Start one with `file`. */
struct unwind_entries {
	struct elf_file *file;
	struct code code;
	bool is_ready;
	ARRAY(struct extent) listed;
};

/* As code_unwind_entry_at(), but also in a static program, whose table has no index. */
bool unwind_entries_find(struct unwind_entries *entries, uint64_t address, struct extent *function);
void unwind_entries_free(struct unwind_entries *entries);
