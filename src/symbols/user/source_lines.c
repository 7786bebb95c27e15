#include "symbols/user/source_lines.h"

#include <dwarf.h>

#include "base/map.h"
#include "symbols/user/dwarf_type.h"

struct line_search {
	struct elf_file *file;
	const char *source;
	uint32_t line;
	bool has_source;
	uint32_t next_line; /* the first later one with code; 0 for none */
	struct map scopes;  /* those that have an address already */
	struct addresses *addresses;
};

static bool is_source(const char *path, const char *source)
{
	if (!path || !ends_with(path, source))
		return false;
	size_t before = strlen(path) - strlen(source);

	return !before || path[before - 1] == '/';
}

static bool unit_has_source(Dwarf_Die *unit, const char *source)
{
	Dwarf_Files *files;
	size_t count;

	if (dwarf_getsrcfiles(unit, &files, &count))
		return false;
	for (size_t i = 0; i < count; i++)
		if (is_source(dwarf_filesrc(files, i, NULL, NULL), source))
			return true;
	return false;
}

/* The innermost function or inlined copy within `parent` that holds the address. */
static const void *copy_at(Dwarf_Die *parent, uint64_t address, const void *outer)
{
	die_each_child(child, parent)
	{
		bool is_copy = dwarf_tag(&child) == DW_TAG_inlined_subroutine;

		if (dwarf_haspc(&child, address) == 1)
			return copy_at(&child, address, is_copy ? child.addr : outer);
	}
	return outer;
}

/* Rows come in order of address. False when out of memory. */
static bool consider_row(struct line_search *search, Dwarf_Line *row)
{
	Dwarf_Addr address;
	Dwarf_Die function;
	bool is_statement, is_end;
	int line;

	if (dwarf_lineno(row, &line) || dwarf_lineaddr(row, &address) ||
	    dwarf_linebeginstatement(row, &is_statement) || dwarf_lineendsequence(row, &is_end) ||
	    !is_statement || is_end || (uint32_t)line < search->line ||
	    !is_source(dwarf_linesrc(row, NULL, NULL), search->source) ||
	    !elf_file_function_at(search->file, address, &function))
		return true;
	if ((uint32_t)line > search->line) {
		search->next_line = MIN(search->next_line ?: UINT32_MAX, (uint32_t)line);
		return true;
	}
	uintptr_t scope = (uintptr_t)copy_at(&function, address, function.addr);

	return map_get(&search->scopes, scope) ||
	       (map_put(&search->scopes, scope, search) && array_add(search->addresses, address));
}

static bool search_unit(struct line_search *search, Dwarf_Die *unit)
{
	Dwarf_Lines *rows;
	size_t count;

	if (!unit->addr || !unit_has_source(unit, search->source) ||
	    dwarf_getsrclines(unit, &rows, &count))
		return true;
	search->has_source = true;
	for (size_t i = 0; i < count; i++)
		if (!consider_row(search, dwarf_onesrcline(rows, i)))
			return false;
	return true;
}

int find_source_line(struct elf_file *file, const char *source, uint32_t line,
		     struct addresses *addresses, struct error *err)
{
	struct line_search search = {file, source, line, .addresses = addresses};
	Dwarf *dwarf = elf_file_dwarf(file);
	Dwarf_Die unit;
	bool ok = true;

	if (!dwarf)
		return fail(err,
			    "%s has no debug information, which a source line needs\n"
			    "Build it with -g, or install its debug package.",
			    elf_file_path(file));
	while (starts_with(search.source, "./"))
		search.source += 2;
	for (Dwarf_CU *cu = NULL; ok && !dwarf_get_units(dwarf, cu, &cu, NULL, NULL, &unit, NULL);)
		ok = search_unit(&search, &unit);
	map_free(&search.scopes);
	if (!ok)
		return fail_memory(err);
	if (addresses->count)
		return 0;
	if (!search.has_source)
		return fail(err, "%s was not built from a file named %s", elf_file_path(file),
			    source);
	(void)fail(err, "%s has no code for %s:%u", elf_file_path(file), source, line);
	return search.next_line
		       ? error_hint(err, "The next line with code is %u.", search.next_line)
		       : -1;
}

static int stop_at_inlined(Dwarf_Die *function, void *name)
{
	const char *its = dwarf_hasattr(function, DW_AT_inline) ? dwarf_diename(function) : NULL;

	return its && !strcmp(its, name) ? DWARF_CB_ABORT : DWARF_CB_OK;
}

bool has_inlined_function(struct elf_file *file, const char *name)
{
	Dwarf *dwarf = elf_file_dwarf(file);
	Dwarf_Die unit;

	for (Dwarf_CU *cu = NULL;
	     dwarf && !dwarf_get_units(dwarf, cu, &cu, NULL, NULL, &unit, NULL);)
		if (unit.addr && dwarf_getfuncs(&unit, stop_at_inlined, (void *)name, 0) > 0)
			return true;
	return false;
}

static int count_copy(Dwarf_Die *copy, void *count)
{
	++*(size_t *)count;
	return DWARF_CB_OK;
}

size_t count_inlined_copies(struct elf_file *file, uint64_t function)
{
	Dwarf_Die die, origin;
	Dwarf_Attribute attribute;
	size_t count = 0;

	if (elf_file_function_at(file, function, &die) &&
	    dwarf_formref_die(dwarf_attr(&die, DW_AT_abstract_origin, &attribute), &origin))
		dwarf_func_inline_instances(&origin, count_copy, &count);
	return count;
}
