#include "base/sorted.h"
#include "symbols/user/elf_private.h"

#define VERSION_IS_HIDDEN 0x8000

struct symbol_table {
	Elf *elf;
	size_t strings;
	Elf_Data *versions; /* an index for each symbol; NULL in .symtab */
	ARRAY(const char *) version_names;
};

static Elf_Data *data_of_type(Elf *elf, uint32_t type, GElf_Shdr *header)
{
	for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, header) && header->sh_type == type)
			return elf_getdata(section, NULL);
	return NULL;
}

static void read_versions(struct symbol_table *table)
{
	GElf_Shdr header;
	GElf_Verdef version;
	GElf_Verdaux name;

	table->versions = data_of_type(table->elf, SHT_GNU_versym, &header);

	Elf_Data *data = data_of_type(table->elf, SHT_GNU_verdef, &header);

	for (uint64_t at = 0; data && at < data->d_size && gelf_getverdef(data, at, &version);
	     at += version.vd_next) {
		const char **slot = array_at(&table->version_names, version.vd_ndx);

		if (slot && !(version.vd_flags & VER_FLG_BASE) &&
		    gelf_getverdaux(data, at + version.vd_aux, &name))
			*slot = elf_strptr(table->elf, header.sh_link, name.vda_name);
		if (!version.vd_next)
			break;
	}
}

/* .dynsym has versions in a table; .symtab spells them "name@OLD" and "name@@CURRENT". */
static void set_version(struct elf_file *file, const struct symbol_table *table, size_t index,
			struct elf_symbol *symbol)
{
	const char *at = strchr(symbol->name, '@');
	GElf_Versym version;

	if (table->versions && gelf_getversym(table->versions, index, &version)) {
		size_t number = version & ~VERSION_IS_HIDDEN;

		if (number < table->version_names.count && table->version_names.items[number])
			symbol->version = table->version_names.items[number];
		symbol->is_old_version = version & VERSION_IS_HIDDEN;
	} else if (at && at != symbol->name) {
		symbol->is_old_version = at[1] != '@';
		symbol->version = at + strspn(at, "@");
		symbol->name =
			intern(&file->names, (struct bytes){symbol->name, at - symbol->name});
	}
}

static void add_symbol(struct elf_file *file, const struct symbol_table *table, size_t index,
		       const GElf_Sym *raw)
{
	int type = GELF_ST_TYPE(raw->st_info);
	struct elf_symbol symbol = {
		.name = elf_strptr(table->elf, table->strings, raw->st_name),
		.version = "",
		.address = raw->st_value,
		.size = raw->st_size,
		.kind = type == STT_FUNC        ? ELF_SYMBOL_FUNCTION
			: type == STT_GNU_IFUNC ? ELF_SYMBOL_IFUNC
			: type == STT_NOTYPE    ? ELF_SYMBOL_LABEL
						: ELF_SYMBOL_DATA,
		.is_global = GELF_ST_BIND(raw->st_info) != STB_LOCAL,
	};

	if (!symbol.name || !*symbol.name || raw->st_shndx == SHN_UNDEF ||
	    raw->st_shndx == SHN_ABS || (symbol.kind == ELF_SYMBOL_DATA && type != STT_OBJECT))
		return;
	/* $x and $d mark the kind of bytes, and the others are the assembler's or a plugin's own.
	 */
	if (symbol.kind == ELF_SYMBOL_LABEL && strchr("$.", *symbol.name))
		return;
	if (file->header.e_machine == EM_ARM && symbol.kind != ELF_SYMBOL_DATA) {
		symbol.is_thumb = symbol.address & 1;
		symbol.address &= ~1ULL;
	}
	set_version(file, table, index, &symbol);
	if (!symbol.name)
		return;
	if (symbol.kind != ELF_SYMBOL_LABEL)
		(void)array_add(&file->symbols, symbol);
	if (symbol.kind == ELF_SYMBOL_LABEL || (symbol.kind != ELF_SYMBOL_DATA && !symbol.size)) {
		symbol.size = 0;
		(void)array_add(&file->unsized, symbol);
	}
}

static void add_table(struct elf_file *file, Elf *elf, uint32_t type)
{
	GElf_Shdr header;
	GElf_Sym raw;
	Elf_Data *data = data_of_type(elf, type, &header);

	if (!data)
		return;
	struct symbol_table table = {.elf = elf, .strings = header.sh_link};

	if (type == SHT_DYNSYM)
		read_versions(&table);
	for (int i = 0; gelf_getsym(data, i, &raw); i++)
		add_symbol(file, &table, i, &raw);
	array_free(&table.version_names);
}

static int by_address_then_name(const void *left, const void *right)
{
	const struct elf_symbol *a = left, *b = right;

	return COMPARE(a->address, b->address) ?: strcmp(a->name, b->name) ?: COMPARE(!*a->version, !*b->version) ?: COMPARE(a->is_old_version, b->is_old_version)
					       ?: strcmp(b->version, a->version);
}

int elf_by_address_then_fame(const void *left, const void *right)
{
	const struct elf_symbol *a = left, *b = right;

	return COMPARE(a->address, b->address) ?: COMPARE(!a->size, !b->size)
					       ?: COMPARE(a->kind == ELF_SYMBOL_LABEL, b->kind == ELF_SYMBOL_LABEL)
					       ?: COMPARE(b->is_global, a->is_global)
					       ?: COMPARE(a->is_old_version, b->is_old_version)
					       ?: COMPARE(strspn(a->name, "_"), strspn(b->name, "_"))
					       ?: COMPARE(strlen(a->name), strlen(b->name))
					       ?: by_address_then_name(a, b);
}

/* The tables overlap, and only .dynsym is sure to have the versions. */
static void drop_repeats(struct elf_file *file)
{
	struct elf_symbol *last = NULL;

	array_sort(&file->symbols, by_address_then_name);
	array_each (symbol, &file->symbols) {
		if (last && last->address == symbol->address && !strcmp(last->name, symbol->name) &&
		    (!*symbol->version || !strcmp(last->version, symbol->version)))
			continue;
		last = last ? last + 1 : symbol;
		*last = *symbol;
	}
	file->symbols.count = last ? last + 1 - file->symbols.items : 0;
}

struct elf_symbols elf_file_symbols(struct elf_file *file)
{
	if (!file->read_symbols) {
		file->read_symbols = true;
		add_table(file, file->main.elf, SHT_DYNSYM);
		add_table(file, file->main.elf, SHT_SYMTAB);
		add_table(file, elf_file_debug_elf(file), SHT_SYMTAB);
		drop_repeats(file);
		array_sort(&file->symbols, elf_by_address_then_fame);
	}
	return (struct elf_symbols){file->symbols.items, file->symbols.count};
}

const struct elf_symbol *elf_file_symbol_at(struct elf_file *file, uint64_t address)
{
	struct elf_symbols all = elf_file_symbols(file);
	size_t low = count_up_to(&all, address, address);

	/* Labels without a size may lie inside the symbol that we want. */
	while (low--) {
		const struct elf_symbol *symbol = &all.items[low];

		if (low && symbol[-1].address == symbol->address)
			continue;
		if (address - symbol->address < MAX(symbol->size, 1))
			return symbol;
		if (symbol->size)
			break;
	}
	return NULL;
}
