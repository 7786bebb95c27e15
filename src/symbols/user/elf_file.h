/*
 * One ELF program or library, with its separate debug file if this machine has one. Addresses are
 * the file's own, as nm prints them. Without HAVE_ELF, nothing here exists but the ways to open
 * one, which fail, and elf_file_close().
 */
#pragma once

#include "base/bytes.h"
#include "base/error.h"
#include "base/util.h"
#include "config.h"

struct elf_file;
struct sandbox_link;

/*
 * `root` is NULL, or the folder that `path` and debug files are under, such as /proc/PID/root.
 * Debug files are found by build id and by debuglink, and never on the network.
 */
struct elf_file *elf_file_open(const char *root, const char *path, struct error *err);
/* Reads `fd`, which it then owns, in place of the file at `path`: for one that was deleted. */
struct elf_file *elf_file_adopt(int fd, const char *root, const char *path, struct error *err);
/* Only opens it, for a sandbox to read. Returns a descriptor, or -1. */
int open_for_elf(const char *root, const char *path, struct error *err);
void elf_file_close(struct elf_file *file);
DEFINE_AUTO(struct elf_file *, elf_file_close)

#if HAVE_ELF
#include <elfutils/libdw.h>
#include <gelf.h>

enum elf_symbol_kind {
	ELF_SYMBOL_FUNCTION,
	ELF_SYMBOL_IFUNC, /* the address is that of the resolver, which picks an implementation */
	ELF_SYMBOL_DATA,
	ELF_SYMBOL_LABEL, /* of no type; only among the unsized */
};

struct elf_symbol {
	const char *name;    /* mangled, and without a version */
	const char *version; /* "GLIBC_2.2.5", or "" */
	uint64_t address;
	uint64_t size; /* 0 if the file does not say */
	enum elf_symbol_kind kind;
	bool is_global;
	bool is_old_version; /* kept for programs that were linked long ago */
	bool is_thumb;
};

struct elf_symbols {
	const struct elf_symbol *items;
	size_t count;
};

/* Everything that these return lasts as long as the file. */
const char *elf_file_path(const struct elf_file *file); /* without the root */
const GElf_Ehdr *elf_file_header(const struct elf_file *file);
Elf *elf_file_elf(const struct elf_file *file);
/* In a sandbox whose job has lend_elf_file(): debug files are then borrowed from the parent. */
void elf_file_borrow_through(struct elf_file *file, struct sandbox_link *link);
/* The separate debug file, or NULL. */
Elf *elf_file_debug_elf(struct elf_file *file);
/* For a file that the user did not choose: libdw opens a .dwo by its name, whatever that is. */
void elf_file_shun_split_dwarf(struct elf_file *file);
/* From the file or its debug file, or NULL. */
Dwarf *elf_file_dwarf(struct elf_file *file);
/* Raw bytes; empty if there is none. */
struct bytes elf_file_build_id(const struct elf_file *file);
struct bytes elf_build_id(Elf *elf);
/* NULL if there is none of that name. */
Elf_Scn *elf_find_section(Elf *elf, const char *name);

/* Through the load segment that holds it. False if none does. */
bool elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset);
bool elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address);
bool elf_file_is_code(const struct elf_file *file, uint64_t address);
/* Copies what is loaded at an address. False unless the file holds all of it. */
bool elf_file_read(const struct elf_file *file, uint64_t address, void *data, size_t size);

/*
 * All that .symtab, .dynsym and the debug file define, in order of address. Of several names for
 * one address, the one that people know comes first: "malloc" before "__libc_malloc".
 */
struct elf_symbols elf_file_symbols(struct elf_file *file);
/* The first name of the symbol that holds the address, or NULL: never merely the nearest. */
const struct elf_symbol *elf_file_symbol_at(struct elf_file *file, uint64_t address);
/*
 * Names for the code that no symbol with a size holds, in order: assembly without .size or .type,
 * and stubs such as "malloc@plt". Their sizes are inferred, so they are no ground for a probe.
 */
struct elf_symbols elf_file_unsized(struct elf_file *file);
/* As elf_file_symbol_at(), or else one of those. */
const struct elf_symbol *elf_file_name_at(struct elf_file *file, uint64_t address);

/* The DWARF unit, and the out-of-line function, whose code holds the address. */
bool elf_file_unit_at(struct elf_file *file, uint64_t address, Dwarf_Die *unit);
bool elf_file_function_at(struct elf_file *file, uint64_t address, Dwarf_Die *function);
/* Where that function is defined. False if there is no DWARF for it. */
bool elf_file_declaration(struct elf_file *file, uint64_t address, const char **source,
			  uint32_t *line);
/* The same of a function's DIE, or that of an inlined copy. */
bool die_declaration(Dwarf_Die *function, const char **source, uint32_t *line);
#endif
