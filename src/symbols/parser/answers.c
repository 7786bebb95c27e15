/* What the parser's process finds in a file, in the forms of protocol.h. */
#include "symbols/parser/protocol.h"

#include "symbols/parser/parser.h"
#include "symbols/user/demangle.h"
#include "symbols/user/inlined.h"
#include "symbols/user/unwind_entries.h"

/* With more symbols, finding each one's source would keep the user waiting. */
#define MOST_WITH_SOURCE 20000

static void put_text(struct buffer *reply, const char *text)
{
	buffer_add(reply, text, strnlen(text, LONGEST_NAME));
	buffer_add_char(reply, '\0');
}

static void put_name(struct buffer *reply, const char *mangled)
{
	AUTO(free) char *name = demangle_short(mangled);

	put_text(reply, name && *name && strlen(name) <= LONGEST_NAME ? name : mangled);
}

static void put_range(struct buffer *reply, uint64_t offset, uint64_t size, uint64_t address)
{
	buffer_put_varint(reply, offset);
	buffer_put_varint(reply, size);
	buffer_put_varint(reply, address);
}

void answer_layout(struct elf_file *file, struct buffer *reply)
{
	Elf *elf = elf_file_elf(file);
	struct bytes id = elf_file_build_id(file);
	GElf_Shdr constants = {0};
	GElf_Phdr segment;

	buffer_put_counted(reply, (struct bytes){id.data, MIN(id.size, LONGEST_BUILD_ID)});
	gelf_getshdr(elf_find_section(elf, ".rodata"), &constants);
	put_range(reply, constants.sh_offset,
		  constants.sh_type == SHT_PROGBITS ? constants.sh_size : 0, constants.sh_addr);
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X)
			put_range(reply, segment.p_offset, segment.p_filesz, segment.p_vaddr);
}

static void put_symbol(struct elf_file *file, const struct elf_symbol *symbol, bool with_source,
		       struct buffer *reply)
{
	bool is_code = symbol->kind != ELF_SYMBOL_DATA;
	const char *source = "";
	uint32_t line = 0;

	if (is_code && with_source)
		elf_file_declaration(file, symbol->address, &source, &line);
	buffer_put_varint(reply, FOUND_SYMBOL);
	buffer_put_varint(reply, symbol->address);
	buffer_put_varint(reply, MAX(symbol->size, 1));
	buffer_put_varint(reply, is_code);
	put_name(reply, symbol->name);
	put_text(reply, source);
	buffer_put_varint(reply, line);
}

static void put_nameless(struct unwind_entries *entries, uint64_t address, struct buffer *reply)
{
	struct extent function;

	if (!unwind_entries_find(entries, address, &function))
		return;
	buffer_put_varint(reply, FOUND_NAMELESS);
	buffer_put_varint(reply, function.start);
	buffer_put_varint(reply, function.size);
}

static void put_inlined(struct elf_file *file, uint64_t address, size_t index, struct buffer *reply)
{
	Dwarf_Die copies[MOST_INLINED];
	size_t count = inlined_copies_at(file, address, copies);

	if (!count)
		return;
	buffer_put_varint(reply, FOUND_INLINED);
	buffer_put_varint(reply, index);
	buffer_put_varint(reply, count);
	while (count--) {
		const char *source = "";
		uint32_t line = 0;

		die_declaration(&copies[count], &source, &line);
		put_name(reply, inlined_name(&copies[count]));
		put_text(reply, source);
		buffer_put_varint(reply, line);
	}
}

/* Tables that are too large would otherwise pass for absent. */
static bool symbols_fit(Elf *elf)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
		errno = 0;
		if (gelf_getshdr(section, &header) &&
		    (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM ||
		     header.sh_type == SHT_STRTAB) &&
		    !elf_getdata(section, NULL) && errno == ENOMEM)
			return false;
	}
	return true;
}

static bool load(struct elf_file *file, bool with_dwarf, struct buffer *reply)
{
	reply->failed |= !symbols_fit(elf_file_elf(file)) || !symbols_fit(elf_file_debug_elf(file));
	errno = 0;
	reply->failed |= with_dwarf && !elf_file_dwarf(file) && errno == ENOMEM;
	return !reply->failed;
}

void answer_names(struct elf_file *file, struct cursor *question, struct buffer *reply)
{
	bool with_dwarf = cursor_varint(question);
	const struct elf_symbol *last = NULL;
	CLEANUP(unwind_entries_free) struct unwind_entries entries = {file};

	if (!load(file, with_dwarf, reply))
		return;
	for (size_t index = 0; question->left; index++) {
		uint64_t address = cursor_varint(question);
		const struct elf_symbol *symbol = elf_file_name_at(file, address);

		if (!symbol)
			put_nameless(&entries, address, reply);
		else if (symbol != last)
			put_symbol(file, last = symbol, with_dwarf, reply);
		if (with_dwarf)
			put_inlined(file, address, index, reply);
	}
}

/* Where the memory that stays writable begins. */
static uint64_t first_variable(struct elf_file *file)
{
	uint64_t writable = UINT64_MAX, protected_end = 0;
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf_file_elf(file), i, &segment); i++) {
		if (segment.p_type == PT_GNU_RELRO)
			protected_end = segment.p_vaddr + segment.p_memsz;
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_W)
			writable = MIN(writable, segment.p_vaddr);
	}
	return MAX(writable, protected_end);
}

static void put_variables(struct elf_file *file, struct buffer *reply)
{
	struct elf_symbols all = elf_file_symbols(file);
	uint64_t first = first_variable(file);

	array_each (symbol, &all)
		if (symbol->kind == ELF_SYMBOL_DATA && symbol->address >= first &&
		    symbol->size >= sizeof(uint32_t))
			put_symbol(file, symbol, false, reply);
}

void answer_symbols(struct elf_file *file, struct cursor *question, struct buffer *reply)
{
	enum symbol_choice choice = cursor_varint(question);

	if (!load(file, false, reply))
		return;
	if (choice == ONLY_VARIABLES) {
		put_variables(file, reply);
		return;
	}
	const struct elf_symbols lists[] = {elf_file_symbols(file), elf_file_unsized(file)};
	bool with_source = choice == SYMBOLS_WITH_SOURCE && lists[0].count <= MOST_WITH_SOURCE;

	for (size_t i = 0; i < COUNT_OF(lists); i++)
		array_each (symbol, &lists[i])
			if (symbol->size)
				put_symbol(file, symbol, with_source, reply);
}

static void put_place(struct buffer *reply, Dwarf_Die *unit, struct source_line place,
		      Dwarf_Die *copy)
{
	const char *folder = place.file && *place.file != '/' ? compilation_folder(unit) : NULL;

	if (folder && *folder)
		buffer_printf(reply, "%s/", folder);
	put_text(reply, place.file ? place.file : "");
	buffer_put_varint(reply, place.line);
	put_name(reply, copy ? inlined_name(copy) : "");
}

void answer_places(struct elf_file *file, struct cursor *question, struct buffer *reply)
{
	uint64_t address = cursor_varint(question);
	Dwarf_Die unit, copies[MOST_INLINED];
	struct source_line place;

	if (!elf_file_unit_at(file, address, &unit) || !line_at(&unit, address, &place))
		return;
	for (size_t count = inlined_copies_at(file, address, copies); count--;) {
		put_place(reply, &unit, place, &copies[count]);
		place = line_that_inlined(&unit, &copies[count]);
	}
	put_place(reply, &unit, place, NULL);
}
