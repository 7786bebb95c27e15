/* Finds where code ends that no symbol gives a size for. */
#include "base/sorted.h"
#include "symbols/user/elf_private.h"

#include "symbols/user/code.h"

/* 0 unless a section of code holds the address. */
static uint64_t section_end(const struct elf_file *file, uint64_t address)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->main.elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_flags & SHF_EXECINSTR &&
		    address - header.sh_addr < header.sh_size)
			return header.sh_addr + header.sh_size;
	return 0;
}

static bool lists_local_functions(struct elf_symbols all)
{
	for (size_t i = 0; i < all.count; i++)
		if (!all.items[i].is_global && all.items[i].kind != ELF_SYMBOL_DATA)
			return true;
	return false;
}

static uint64_t next_start(struct elf_symbols symbols, uint64_t address)
{
	size_t next = count_up_to(&symbols, address, address);

	return next < symbols.count ? symbols.items[next].address : UINT64_MAX;
}

/* In a stripped file, nameless functions may lie before the next symbol. */
static uint64_t size_of(struct code *code, uint64_t start, uint64_t limit, bool is_stripped)
{
	struct extent entry;

	if (limit <= start)
		return 0;
	if (code_unwind_entry_at(code, start, &entry))
		return MIN(limit, entry.start + entry.size) - start;
	return (is_stripped ? code_end_of_flow(code, start, limit) : limit) - start;
}

static bool has_sized_owner(struct elf_file *file, uint64_t address)
{
	const struct elf_symbol *owner = elf_file_symbol_at(file, address);

	return owner && owner->size;
}

static void measure(struct elf_file *file, struct elf_symbols all)
{
	CLEANUP(code_free) struct code code;
	struct elf_symbols unsized = {file->unsized.items, file->unsized.count};
	bool is_stripped = !lists_local_functions(all);
	size_t kept = 0;

	code_init(&code, file);
	for (size_t i = 0; i < unsized.count; i++) {
		struct elf_symbol *symbol = &file->unsized.items[i];
		uint64_t start = symbol->address;
		uint64_t limit = MIN(next_start(all, start), next_start(unsized, start));

		if ((i && symbol[-1].address == start) || has_sized_owner(file, start))
			symbol->size = 0;
		else if (symbol->size)
			symbol->size = MIN(symbol->size, limit - start);
		else
			symbol->size = size_of(&code, start, MIN(limit, section_end(file, start)),
					       is_stripped);
	}
	array_each (symbol, &file->unsized)
		if (symbol->size)
			file->unsized.items[kept++] = *symbol;
	file->unsized.count = kept;
}

struct elf_symbols elf_file_unsized(struct elf_file *file)
{
	struct elf_symbols all = elf_file_symbols(file);

	if (!file->measured_unsized) {
		file->measured_unsized = true;
		elf_add_plt_stubs(file);
		array_sort(&file->unsized, elf_by_address_then_fame);
		measure(file, all);
	}
	return (struct elf_symbols){file->unsized.items, file->unsized.count};
}

const struct elf_symbol *elf_file_name_at(struct elf_file *file, uint64_t address)
{
	if (has_sized_owner(file, address))
		return elf_file_symbol_at(file, address);
	struct elf_symbols unsized = elf_file_unsized(file);
	size_t count = count_up_to(&unsized, address, address);
	const struct elf_symbol *last = count ? &unsized.items[count - 1] : NULL;

	return last && address - last->address < last->size ? last
							    : elf_file_symbol_at(file, address);
}
