#include "symbols/user/unwind_entries.h"

#include "base/sorted.h"

static int by_start(const void *left, const void *right)
{
	return COMPARE(((const struct extent *)left)->start, ((const struct extent *)right)->start);
}

/* Compilers start an entry with two 32-bit numbers: the distance to its function, and the size. */
static void list(struct unwind_entries *entries)
{
	const unsigned char *identity = elf_file_header(entries->file)->e_ident;
	bool big_endian = identity[EI_DATA] == ELFDATA2MSB;
	Elf_Scn *section = elf_find_section(elf_file_elf(entries->file), ".eh_frame");
	Elf_Data *data = elf_getdata(section, NULL);
	Dwarf_CFI_Entry entry;
	GElf_Shdr header;

	if (!data || !data->d_buf || !gelf_getshdr(section, &header))
		return;
	for (Dwarf_Off at = 0; !dwarf_next_cfi(identity, data, true, at, &at, &entry);) {
		if (dwarf_cfi_cie_p(&entry) || entry.fde.end - entry.fde.start < 8)
			continue;
		const char *numbers = (const char *)entry.fde.start;
		struct extent function = {header.sh_addr + (numbers - (const char *)data->d_buf),
					  load_uint(numbers + 4, 4, big_endian)};

		function.start += sign_extend(load_uint(numbers, 4, big_endian), 4);
		if (elf_file_is_code(entries->file, function.start))
			(void)array_add(&entries->listed, function);
	}
	array_sort(&entries->listed, by_start);
}

bool unwind_entries_find(struct unwind_entries *entries, uint64_t address, struct extent *function)
{
	Elf *elf = elf_file_elf(entries->file);

	if (!entries->is_ready) {
		code_init(&entries->code, entries->file);
		if (!elf_find_section(elf, ".eh_frame_hdr"))
			list(entries);
		entries->is_ready = true;
	}
	if (!entries->listed.count)
		return code_unwind_entry_at(&entries->code, address, function);
	size_t count = count_up_to(&entries->listed, start, address);

	if (count)
		*function = entries->listed.items[count - 1];
	return count && extent_holds(*function, address);
}

void unwind_entries_free(struct unwind_entries *entries)
{
	code_free(&entries->code);
	array_free(&entries->listed);
}
