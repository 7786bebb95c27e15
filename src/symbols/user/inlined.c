#include "symbols/user/inlined.h"

#include <dwarf.h>

#include "symbols/user/dwarf_type.h"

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

size_t inlined_copies_at(struct elf_file *file, uint64_t address, Dwarf_Die copies[MOST_INLINED])
{
	Dwarf_Die scope;
	size_t count = 0;

	if (!elf_file_function_at(file, address, &scope))
		return 0;
	while (count < MOST_INLINED && step_in(&scope, address))
		if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine)
			copies[count++] = scope;
	return count;
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	const char *text = dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));

	return text && *text ? text : NULL;
}

const char *inlined_name(Dwarf_Die *copy)
{
	const char *linked = text_of(copy, DW_AT_linkage_name);
	const char *plain = text_of(copy, DW_AT_name);

	/* In C, a linkage name is an alias for the linker, such as "__GI_read". */
	if (linked && (!plain || starts_with(linked, "_Z") || starts_with(linked, "_R")))
		return linked;
	return plain ? plain : "?";
}

bool line_at(Dwarf_Die *unit, uint64_t address, struct source_line *found)
{
	Dwarf_Line *row = dwarf_getsrc_die(unit, address);
	int line;

	if (!row || dwarf_lineno(row, &line))
		return false;
	*found = (struct source_line){dwarf_linesrc(row, NULL, NULL), line};
	return true;
}

struct source_line line_that_inlined(Dwarf_Die *unit, Dwarf_Die *copy)
{
	Dwarf_Files *files = NULL;

	dwarf_getsrcfiles(unit, &files, NULL);
	return (struct source_line){
		dwarf_filesrc(files, die_number(copy, DW_AT_call_file, 0), NULL, NULL),
		die_number(copy, DW_AT_call_line, 0),
	};
}

const char *compilation_folder(Dwarf_Die *unit)
{
	return text_of(unit, DW_AT_comp_dir);
}
