/* A binary on this machine, asked about addresses that a trace recorded. Needs no HAVE_ELF. */
#pragma once

#include "base/buffer.h"
#include "symbols/user/elf_file.h"

#define MOST_INLINED 32

/* Its texts last as long as the file. */
struct source_place {
	const char *folder; /* that `file` is relative to; "" if it is not */
	const char *file;
	uint32_t line;
	const char *inlined; /* the mangled name of the inlined function that it is in, or NULL */
};

/* Appends it in hex. */
void binary_build_id(const struct elf_file *file, struct buffer *out);
/* Whether a function of this name, as stacks show it, starts at the address. */
bool binary_has_function(struct elf_file *file, const char *name, uint64_t address);
/* The address's line, then each line where that was inlined. Returns how many. */
size_t binary_places(struct elf_file *file, uint64_t address,
		     struct source_place places[MOST_INLINED]);
/* 0 if no symbol starts there. */
uint64_t binary_function_size(struct elf_file *file, uint64_t address);
int binary_fd(const struct elf_file *file);
