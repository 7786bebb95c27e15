/* From what a person calls a program or library, "./server", "bash" or "libc", to its file. */
#pragma once

#include "base/units.h"
#include "symbols/user/guarded_elf.h"

struct binary_search {
	const struct ids *pids; /* processes whose own view comes first; may be NULL */
	const char *command;    /* a program about to be run; may be NULL */
};

struct elf_files {
	struct guarded_elf **items;
	size_t count;
	size_t capacity;
};

/* Finds one file, or several if the processes have different ones of that name. */
int find_binary(const char *name, const struct binary_search *search, struct elf_files *found,
		struct error *err);
void elf_files_free(struct elf_files *files);
