/* From an address to its DIE. libdw's own lookup needs .debug_aranges, which clang and Go omit. */
#include <dwarf.h>

#include "base/sorted.h"
#include "symbols/user/elf_private.h"

static void add_ranges(struct die_ranges *ranges, Dwarf_Die *covered, const Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;

	/* The linker leaves the code that it discarded at address 0. */
	for (ptrdiff_t at = 0; (at = dwarf_ranges(covered, at, &base, &start, &end)) > 0;)
		if (start && start < end)
			(void)array_add(ranges, (struct die_range){start, end, *die});
}

static int by_start(const void *left, const void *right)
{
	const struct die_range *a = left, *b = right;

	return COMPARE(a->start, b->start) ?: COMPARE(b->die.addr, a->die.addr);
}

static bool find_range(const struct die_ranges *ranges, uint64_t address, Dwarf_Die *die)
{
	size_t low = count_up_to(ranges, start, address);

	if (!low || address >= ranges->items[low - 1].end)
		return false;
	*die = ranges->items[low - 1].die;
	return true;
}

bool elf_file_unit_at(struct elf_file *file, uint64_t address, Dwarf_Die *unit)
{
	Dwarf *dwarf = elf_file_dwarf(file);

	if (dwarf && !file->read_units) {
		Dwarf_Die die;

		file->read_units = true;
		for (Dwarf_CU *cu = NULL; !dwarf_get_units(dwarf, cu, &cu, NULL, NULL, &die, NULL);)
			if (die.addr)
				add_ranges(&file->units, &die, &die);
		array_sort(&file->units, by_start);
	}
	return find_range(&file->units, address, unit);
}

static int add_function(Dwarf_Die *function, void *ranges)
{
	add_ranges(ranges, function, function);
	return DWARF_CB_OK;
}

void elf_file_shun_split_dwarf(struct elf_file *file)
{
	file->shuns_split_dwarf = true;
}

bool elf_file_function_at(struct elf_file *file, uint64_t address, Dwarf_Die *function)
{
	Dwarf_Die unit, split;
	uint8_t type;

	if (!elf_file_unit_at(file, address, &unit))
		return false;
	struct die_ranges *ranges = map_get(&file->functions, (uintptr_t)unit.addr);

	if (!ranges) {
		ranges = map_obtain(&file->functions, (uintptr_t)unit.addr, sizeof(*ranges));
		if (!ranges)
			return false;
		if (!file->shuns_split_dwarf &&
		    !dwarf_cu_info(unit.cu, NULL, &type, NULL, &split, NULL, NULL, NULL) &&
		    type == DW_UT_skeleton && split.addr)
			unit = split;
		dwarf_getfuncs(&unit, add_function, ranges, 0);
		array_sort(ranges, by_start);
	}
	return find_range(ranges, address, function);
}

/* Unlike dwarf_decl_file(), this knows that DWARF 5 numbers files from 0. */
static const char *declaring_file(Dwarf_Die *function)
{
	Dwarf_Attribute attribute;
	Dwarf_Word index;
	Dwarf_Half version;
	Dwarf_Files *files;
	Dwarf_Die unit;

	if (dwarf_formudata(dwarf_attr_integrate(function, DW_AT_decl_file, &attribute), &index) ||
	    !dwarf_cu_die(attribute.cu, &unit, &version, NULL, NULL, NULL, NULL, NULL) ||
	    (!index && version < 5) || dwarf_getsrcfiles(&unit, &files, NULL))
		return NULL;
	return dwarf_filesrc(files, index, NULL, NULL);
}

bool die_declaration(Dwarf_Die *function, const char **source, uint32_t *line)
{
	const char *name = declaring_file(function);
	int number = 0;

	if (!name)
		return false;
	dwarf_decl_line(function, &number);
	*source = name;
	*line = number;
	return true;
}

bool elf_file_declaration(struct elf_file *file, uint64_t address, const char **source,
			  uint32_t *line)
{
	Dwarf_Die function;

	return elf_file_function_at(file, address, &function) &&
	       die_declaration(&function, source, line);
}
