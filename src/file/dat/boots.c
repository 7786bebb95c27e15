/* A trace.dat has the names of the boot that wrote it, even if a buffer is of the one before. */
#include "file/dat/index.h"
#include "file/last_boot.h"
#include "symbols/kallsyms.h"

/* The option of a buffer is "NAME:TEXT". Empty for one of the boot that wrote the file. */
static struct bytes info_of(const struct dat_index *index, const char *name)
{
	array_each (option, &index->last_boots) {
		if (!starts_with(*option, name) || (*option)[strlen(name)] != ':')
			continue;
		struct bytes info = bytes_of(*option + strlen(name) + 1);

		if (is_last_boot(info))
			return info;
	}
	return bytes_of("");
}

static bool is_contradicted(const struct symbol *symbol, struct symtab *other)
{
	const struct symbol *rival =
		symtab_find(other, symbol->start, 0)
			?: symtab_find(other, symbol->start + symbol->size - 1, 0);

	return rival && (rival->start != symbol->start || strcmp(rival->name, symbol->name) != 0);
}

static bool add_uncontradicted(struct symtab *to, struct symtab *from, struct symtab *other)
{
	symtab_settle(from);
	array_each (symbol, &from->symbols)
		if (!is_contradicted(symbol, other) && !symtab_add(to, symbol))
			return false;
	return true;
}

/* One table serves all buffers, so an address that has two names gets none. */
static bool join(struct symtab *table, struct symtab *more)
{
	CLEANUP(symtab_free) struct symtab old = *table;

	*table = (struct symtab){0};
	return add_uncontradicted(table, &old, more) && add_uncontradicted(table, more, &old);
}

static bool add_boot(struct meta *meta, struct bytes info, struct bytes kallsyms,
		     const struct map *printk)
{
	CLEANUP(meta_free) struct meta then = {0};

	if (!last_boot_translate(info, kallsyms, printk, &then) ||
	    !join(&meta->kernel, &then.kernel))
		return false;
	map_each (slot, &then.printk)
		if (!meta_set_printk(meta, slot->key, bytes_of(slot->value)))
			return false;
	return meta_set(meta, META_LAST_BOOT, info);
}

static bool keep_this_boot(struct meta *meta, struct bytes kallsyms, const struct map *printk)
{
	map_each (slot, printk)
		if (!meta_set_printk(meta, slot->key, bytes_of(slot->value)))
			return false;
	return kallsyms_parse(&meta->kernel, kallsyms);
}

void dat_apply_last_boot(struct dat_index *index)
{
	struct meta *meta = &index->source->meta;
	struct bytes info = {0};
	bool has_this_boot = false;
	bool has_pages[MAX_BUFFERS] = {0};

	array_each (extent, &index->extents)
		has_pages[extent->buffer] |= extent->size > 0;
	for (size_t i = 0; i < meta->buffers.count; i++) {
		struct bytes own = info_of(index, meta->buffers.items[i].name);

		has_this_boot |= has_pages[i] && !own.size;
		if (has_pages[i] && own.size)
			info = own;
	}
	if (!info.size)
		return;
	CLEANUP(buffer_free) struct buffer kallsyms = meta->kernel.kallsyms;
	CLEANUP(map_free) struct map printk = meta->printk;

	meta->kernel.kallsyms = (struct buffer){0};
	meta->printk = (struct map){0};
	map_free_values(&meta->tasks);
	dat_allocated(index,
		      (!has_this_boot || keep_this_boot(meta, buffer_bytes(&kallsyms), &printk)) &&
			      add_boot(meta, info, buffer_bytes(&kallsyms), &printk));
	if (has_this_boot)
		source_remark(index->source,
			      "its buffers are of two boots, so their times and pids cannot be "
			      "compared, and tasks have only the names that events give");
}
