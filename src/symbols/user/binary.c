#include "symbols/user/binary.h"

#include <dwarf.h>

#include "symbols/user/demangle.h"
#include "symbols/user/dwarf_type.h"

#define MOST_SCOPES 256

void binary_build_id(const struct elf_file *file, struct buffer *out)
{
	struct bytes id = elf_file_build_id(file);

	for (size_t i = 0; i < id.size; i++)
		buffer_add_hex(out, (uint8_t)id.data[i], 2, '0');
}

bool binary_has_function(struct elf_file *file, const char *name, uint64_t address)
{
	const struct elf_symbol *symbol = elf_file_name_at(file, address);
	AUTO(free) char *shown = symbol ? demangle_short(symbol->name) : NULL;

	return shown && symbol->address == address && !strcmp(shown, name);
}

uint64_t binary_function_size(struct elf_file *file, uint64_t address)
{
	const struct elf_symbol *symbol = elf_file_name_at(file, address);

	return symbol && symbol->address == address ? symbol->size : 0;
}

int binary_fd(const struct elf_file *file)
{
	return elf_file_fd(file);
}

static bool step_in(Dwarf_Die *scope, uint64_t address)
{
	die_each_child(child, scope)
	{
		if (dwarf_haspc(&child, address) == 1) {
			*scope = child;
			return true;
		}
	}
	return false;
}

/* Outermost first. */
static size_t inlined_at(struct elf_file *file, uint64_t address, Dwarf_Die *copies, size_t most)
{
	Dwarf_Die scope;
	size_t count = 0;

	if (!elf_file_function_at(file, address, &scope))
		return 0;
	for (size_t i = 0; i < MOST_SCOPES && count < most && step_in(&scope, address); i++)
		if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine)
			copies[count++] = scope;
	return count;
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static struct source_place place_in(Dwarf_Die *unit, const char *file, uint32_t line)
{
	const char *folder = file && *file != '/' ? text_of(unit, DW_AT_comp_dir) : NULL;

	return (struct source_place){folder ?: "", file ?: "", line};
}

size_t binary_places(struct elf_file *file, uint64_t address,
		     struct source_place places[MOST_INLINED])
{
	Dwarf_Die unit, copies[MOST_INLINED - 1];
	Dwarf_Line *row =
		elf_file_unit_at(file, address, &unit) ? dwarf_getsrc_die(&unit, address) : NULL;
	Dwarf_Files *files;
	int line;

	if (!row || dwarf_lineno(row, &line) || dwarf_getsrcfiles(&unit, &files, NULL))
		return 0;
	size_t count = inlined_at(file, address, copies, COUNT_OF(copies));

	places[0] = place_in(&unit, dwarf_linesrc(row, NULL, NULL), line);
	for (size_t i = 0; i < count; i++) {
		Dwarf_Die *copy = &copies[count - 1 - i];
		const char *caller =
			dwarf_filesrc(files, die_number(copy, DW_AT_call_file, 0), NULL, NULL);

		places[i].inlined = text_of(copy, DW_AT_linkage_name) ?: text_of(copy, DW_AT_name) ?: "?";
		places[i + 1] = place_in(&unit, caller, die_number(copy, DW_AT_call_line, 0));
	}
	return count + 1;
}
