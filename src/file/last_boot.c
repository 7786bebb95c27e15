#include "file/last_boot.h"

#include <inttypes.h>
#include <stdio.h>

#include "symbols/kallsyms.h"

#define KERNEL_NAME "[kernel]"
#define MODULE_ALIGNMENT 4096
#define MOST_MODULES 4096 /* far more than the kernel has room to list */

/* A module's code, which moves as one piece. Its data does not, and has no known place. */
struct module {
	char name[64];
	uint64_t then;
	uint64_t first, last; /* of its functions now; 0 if it is not loaded */
	bool is_ambiguous;
};

struct layout {
	uint64_t text, end; /* of the kernel proper, now */
	uint64_t delta;     /* by which that moved */
	ARRAY(struct module) modules;
};

static void layout_free(struct layout *layout)
{
	array_free(&layout->modules);
}

/* "ffffffffc0451000	loop" */
static bool parse_place(struct bytes line, struct module *place)
{
	char text[128];

	*place = (struct module){0};
	bytes_copy(text, sizeof(text), line);
	return sscanf(text, "%" SCNx64 " %63s", &place->then, place->name) == 2 && place->then;
}

/* The first kernels to have the file give only this. */
static bool parse_delta(struct bytes info, uint64_t *delta)
{
	static const char label[] = "text delta:";
	char text[64];

	bytes_copy(text, sizeof(text), info);
	*delta = starts_with(text, label) ? strtoll(text + strlen(label), NULL, 10) : 0;
	return *delta;
}

bool is_last_boot(struct bytes info)
{
	struct module kernel;
	uint64_t delta;

	return parse_delta(info, &delta) ||
	       (parse_place(info, &kernel) && !strcmp(kernel.name, KERNEL_NAME));
}

/* The table keeps one name of an address, and so may lack this one. */
static uint64_t find_text(struct bytes kallsyms)
{
	static const char name[] = " _text\n";
	const char *end =
		kallsyms.size ? memmem(kallsyms.data, kallsyms.size, name, strlen(name)) : NULL;
	const char *start = end ? memrchr(kallsyms.data, '\n', end - kallsyms.data) : NULL;
	char line[64];

	if (!end)
		return 0;
	start = start ? start + 1 : kallsyms.data;
	bytes_copy(line, sizeof(line), (struct bytes){start, end - start});
	return strtoull(line, NULL, 16);
}

static bool read_info(struct layout *layout, struct bytes info)
{
	struct module place;

	if (parse_delta(info, &layout->delta))
		return true;
	for (struct bytes line;
	     bytes_next_line(&info, &line) && layout->modules.count < MOST_MODULES;) {
		if (!parse_place(line, &place))
			continue;
		if (!strcmp(place.name, KERNEL_NAME))
			layout->delta = layout->text - place.then;
		else if (!array_add(&layout->modules, place))
			return false;
	}
	return true;
}

static int by_name(const void *left, const void *right)
{
	const struct module *a = left, *b = right;

	return strcmp(a->name, b->name) ?: COMPARE(a->then, b->then);
}

/* The first place of the module, which has several if it was loaded again. */
static struct module *first_place(const struct layout *layout, const char *name)
{
	size_t low = 0;

	for (size_t high = layout->modules.count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (strcmp(layout->modules.items[middle].name, name) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return layout->modules.items + low;
}

static bool is_place_of(const struct layout *layout, const struct module *place, const char *name)
{
	return place < layout->modules.items + layout->modules.count && !strcmp(place->name, name);
}

static void measure(struct layout *layout, const struct symtab *now)
{
	layout->end = UINT64_MAX;
	array_each (symbol, &now->symbols) {
		if (*symbol->module && symbol->start > layout->text)
			layout->end = MIN(layout->end, symbol->start);
		if (!*symbol->module || !symbol->is_code)
			continue;
		for (struct module *place = first_place(layout, symbol->module);
		     is_place_of(layout, place, symbol->module); place++) {
			place->first = place->first ?: symbol->start & -(uint64_t)MODULE_ALIGNMENT;
			place->last = symbol->start;
		}
	}
}

/* Where one module took the place of another, nothing says which of them an event is from. */
static void find_overlaps(struct layout *layout)
{
	array_each (a, &layout->modules)
		array_each (b, &layout->modules)
			if (b->then - a->then <= a->last - a->first && by_name(a, b))
				a->is_ambiguous = b->is_ambiguous = true;
}

static bool add_moved(struct symtab *then, const struct symbol *symbol, uint64_t delta)
{
	struct symbol moved = *symbol;

	moved.start -= delta;
	return symtab_add(then, &moved);
}

static bool move_symbol(const struct layout *layout, const struct symbol *symbol,
			struct symtab *then)
{
	if (!*symbol->module)
		return symbol->start < layout->text || add_moved(then, symbol, layout->delta);
	for (const struct module *place = first_place(layout, symbol->module);
	     symbol->is_code && is_place_of(layout, place, symbol->module); place++)
		if (!place->is_ambiguous && !add_moved(then, symbol, place->first - place->then))
			return false;
	return true;
}

bool last_boot_translate(struct bytes info, struct bytes kallsyms, const struct map *printk,
			 struct meta *then)
{
	CLEANUP(layout_free) struct layout layout = {.text = find_text(kallsyms)};
	CLEANUP(symtab_free) struct symtab now = {0};

	if (!layout.text)
		return true;
	if (!read_info(&layout, info) || !kallsyms_parse(&now, kallsyms))
		return false;
	symtab_settle(&now);
	array_sort(&layout.modules, by_name);
	measure(&layout, &now);
	find_overlaps(&layout);
	array_each (symbol, &now.symbols)
		if (!move_symbol(&layout, symbol, &then->kernel))
			return false;
	map_each (slot, printk)
		if (slot->key >= layout.text && slot->key < layout.end &&
		    !meta_set_printk(then, slot->key - layout.delta, bytes_of(slot->value)))
			return false;
	return true;
}
