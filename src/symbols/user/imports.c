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

static const char *ifunc_at(struct elf_file *file, uint64_t resolver)
{
	struct elf_symbols all = elf_file_symbols(file);
	const struct elf_symbol *symbol = elf_file_symbol_at(file, resolver);

	for (; symbol && symbol < all.items + all.count && symbol->address == resolver; symbol++)
		if (symbol->kind == ELF_SYMBOL_IFUNC)
			return symbol->name;
	return NULL;
}

/* Without a field for it, the addend of a 32-bit x86 relocation is in the slot. */
static bool read_relocation(struct elf_file *file, Elf_Data *data, int index, GElf_Rela *out)
{
	char addend[4] = {0};
	GElf_Rel plain;

	if (gelf_getrela(data, index, out))
		return true;
	if (!gelf_getrel(data, index, &plain))
		return false;
	if (GELF_R_TYPE(plain.r_info) == R_386_IRELATIVE)
		elf_file_read(file, plain.r_offset, addend, sizeof(addend));
	*out = (GElf_Rela){plain.r_offset, plain.r_info, (int64_t)load_uint(addend, 4, false)};
	return true;
}

static bool is_by_ifunc(unsigned machine, uint64_t type)
{
	return type == (machine == EM_386       ? R_386_IRELATIVE
			: machine == EM_AARCH64 ? R_AARCH64_IRELATIVE
						: R_X86_64_IRELATIVE);
}

void imports_by_slot(struct elf_file *file, struct map *names)
{
	Elf *elf = elf_file_elf(file);
	unsigned machine = elf_file_header(file)->e_machine;
	uint32_t type = machine == EM_386 ? SHT_REL : SHT_RELA;
	GElf_Shdr header;
	GElf_Rela entry;

	for (Elf_Scn *section = NULL; (section = next_of_type(elf, section, type, &header));) {
		Elf_Data *data = header.sh_flags & SHF_ALLOC ? elf_getdata(section, NULL) : NULL;

		for (int i = 0; read_relocation(file, data, i, &entry); i++) {
			const char *name = is_by_ifunc(machine, GELF_R_TYPE(entry.r_info))
						   ? ifunc_at(file, entry.r_addend)
						   : symbol_name(elf, header.sh_link,
								 GELF_R_SYM(entry.r_info));

			if (name && *name)
				map_put(names, entry.r_offset, (void *)name);
		}
	}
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
