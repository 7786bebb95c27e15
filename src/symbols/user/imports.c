#include "symbols/user/imports.h"

/* The next section of a type, after `section` or from the start. */
static Elf_Scn *next_of_type(Elf *elf, Elf_Scn *section, uint32_t type, GElf_Shdr *header)
{
	while ((section = elf_nextscn(elf, section)))
		if (gelf_getshdr(section, header) && header->sh_type == type)
			break;
	return section;
}

static const char *symbol_name(Elf *elf, size_t table, size_t index)
{
	Elf_Scn *section = elf_getscn(elf, table);
	GElf_Shdr header;
	GElf_Sym symbol;

	if (!index || !gelf_getshdr(section, &header) ||
	    !gelf_getsym(elf_getdata(section, NULL), index, &symbol))
		return NULL;
	return elf_strptr(elf, header.sh_link, symbol.st_name);
}

const char *import_at_slot(struct elf_file *file, uint64_t slot)
{
	Elf *elf = elf_file_elf(file);
	GElf_Shdr header;
	GElf_Rela relocation;

	for (Elf_Scn *section = NULL; (section = next_of_type(elf, section, SHT_RELA, &header));) {
		Elf_Data *data = elf_getdata(section, NULL);

		for (int i = 0; gelf_getrela(data, i, &relocation); i++)
			if (relocation.r_offset == slot)
				return symbol_name(elf, header.sh_link,
						   GELF_R_SYM(relocation.r_info));
	}
	return NULL;
}

bool imports_list(struct elf_file *file, struct strings *symbols)
{
	Elf *elf = elf_file_elf(file);
	GElf_Shdr header;
	GElf_Sym symbol;
	Elf_Scn *section = next_of_type(elf, NULL, SHT_DYNSYM, &header);

	for (int i = 1; section && gelf_getsym(elf_getdata(section, NULL), i, &symbol); i++) {
		const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);

		if (name && symbol.st_shndx == SHN_UNDEF && !strings_add(symbols, name))
			return false;
	}
	return true;
}

bool imports_dynamic_strings(struct elf_file *file, int64_t tag, struct strings *values)
{
	Elf *elf = elf_file_elf(file);
	GElf_Shdr header;
	GElf_Dyn entry;
	Elf_Scn *section = next_of_type(elf, NULL, SHT_DYNAMIC, &header);

	for (int i = 0; section && gelf_getdyn(elf_getdata(section, NULL), i, &entry); i++) {
		const char *value = entry.d_tag == tag
					    ? elf_strptr(elf, header.sh_link, entry.d_un.d_val)
					    : NULL;

		if (value && !strings_split(values, value, ":"))
			return false;
	}
	return true;
}
