/* What the files that implement elf_file.h share. */
#pragma once

#include "base/array.h"
#include "base/intern.h"
#include "base/map.h"
#include "symbols/user/elf_file.h"

struct elf_image {
	int fd;
	Elf *elf;        /* NULL if not open */
	char *real_path; /* of one that was borrowed */
};

struct die_range {
	uint64_t start, end;
	Dwarf_Die die;
};

struct die_ranges {
	struct die_range *items;
	size_t count;
	size_t capacity;
};

struct elf_file {
	char *root; /* "" for none */
	char *path;
	struct sandbox_link *link; /* or NULL */
	struct elf_image main, debug, shared_debug;
	GElf_Ehdr header;
	ARRAY(GElf_Phdr) segments;
	Dwarf *dwarf, *shared_dwarf;
	ARRAY(struct elf_symbol) symbols;
	ARRAY(struct elf_symbol) unsized;
	struct intern names;
	struct die_ranges units;
	struct map functions; /* the address of a unit's DIE to its struct die_ranges */
	bool shuns_split_dwarf;
	bool sought_debug, sought_dwarf, read_symbols, measured_unsized, read_units;
};

/* Takes `fd`, and closes it on failure. */
bool elf_image_begin(struct elf_image *image, int fd);
void elf_image_end(struct elf_image *image);

/* For qsort: of several names for one address, the one that people know comes first. */
int elf_by_address_then_fame(const void *left, const void *right);
/* Adds them to `unsized`, each with the largest size that it may have. */
void elf_add_plt_stubs(struct elf_file *file);
