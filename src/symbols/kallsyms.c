#include "symbols/kallsyms.h"

#include <inttypes.h>

#define LONGEST_LINE 1024
/* kallsyms has no sizes. These bound a symbol that nothing of its own module follows closely. */
#define LARGEST_CODE (256 << 10)
#define LARGEST_DATA (16 << 20)
#define LAST_SYMBOL_SIZE 4096

static struct bytes next_word(struct bytes *line)
{
	while (line->size && (uint8_t)*line->data <= ' ')
		line->data++, line->size--;
	struct bytes word = {line->data, 0};

	while (line->size && (uint8_t)*line->data > ' ')
		line->data++, line->size--, word.size++;
	return word;
}

static bool parse_line(struct bytes line, struct kallsyms_entry *entry)
{
	entry->line = line.data;

	struct bytes address = next_word(&line), type = next_word(&line);
	char digits[17] = {0}, *end;

	entry->name = next_word(&line);
	entry->module = next_word(&line);
	if (address.size >= sizeof(digits) || type.size != 1 || !entry->name.size)
		return false;
	memcpy(digits, address.data, address.size);
	entry->address = strtoull(digits, &end, 16);
	entry->is_code = strchr("TtWw", *type.data);
	if (entry->module.size >= 2)
		entry->module = (struct bytes){entry->module.data + 1, entry->module.size - 2};
	/*
	 * Absolute symbols are no addresses, a module that is starting up also lists what it
	 * imports, and $x or $d mark the kind of bytes on Arm.
	 */
	return !*end && !strchr("AaUu", *type.data) && *entry->name.data != '$';
}

bool kallsyms_next(struct bytes *text, struct kallsyms_entry *entry)
{
	for (struct bytes line; bytes_next_line(text, &line);)
		if (parse_line(line, entry))
			return true;
	return false;
}

static int by_address(const void *left, const void *right)
{
	const struct kallsyms_entry *a = left, *b = right;

	return a->address != b->address ? COMPARE(a->address, b->address)
					: COMPARE(a->name.data, b->name.data);
}

static bool marks_an_end(struct bytes name)
{
	return bytes_equal(name, KALLSYMS_GAP) || bytes_equal(name, "_etext") ||
	       bytes_equal(name, "_einittext") || bytes_equal(name, "_end");
}

static uint64_t size_before(const struct kallsyms_entry *entry, const struct kallsyms_entry *next)
{
	if (!next)
		return LAST_SYMBOL_SIZE;
	uint64_t distance = next->address - entry->address;
	bool same_module = entry->module.size == next->module.size &&
			   !memcmp(entry->module.data, next->module.data, next->module.size);

	if (same_module && distance <= (entry->is_code ? LARGEST_CODE : LARGEST_DATA))
		return distance;
	return MIN(distance, LAST_SYMBOL_SIZE);
}

static bool add_entry(struct symtab *table, const struct kallsyms_entry *entry,
		      const struct kallsyms_entry *next)
{
	char name[LONGEST_LINE], module[128];

	bytes_copy(name, sizeof(name), entry->name);
	bytes_copy(module, sizeof(module), entry->module);
	return symtab_add(table, &(struct symbol){.start = entry->address,
						  .size = size_before(entry, next),
						  .name = name,
						  .module = module,
						  .is_code = entry->is_code});
}

bool kallsyms_parse(struct symtab *table, struct bytes text)
{
	ARRAY(struct kallsyms_entry) entries = {0};
	struct kallsyms_entry entry;
	bool ok = true;

	while (ok && kallsyms_next(&text, &entry))
		ok = !entry.address || array_add(&entries, entry);
	array_sort(&entries, by_address);
	for (size_t i = 0, next = 0; ok && i < entries.count; i++) {
		while (next < entries.count &&
		       entries.items[next].address <= entries.items[i].address)
			next++;
		ok = marks_an_end(entries.items[i].name) ||
		     add_entry(table, &entries.items[i],
			       next < entries.count ? &entries.items[next] : NULL);
	}
	array_free(&entries);
	return ok;
}

struct bytes kallsyms_beyond_kernel(struct bytes text)
{
	const char *tab = memchr(text.data, '\t', text.size);
	const char *before = tab ? memrchr(text.data, '\n', tab - text.data) : NULL;
	size_t start = !tab ? text.size : before ? (size_t)(before + 1 - text.data) : 0;

	return (struct bytes){text.data + start, text.size - start};
}

bool kallsyms_is_module(const char *module)
{
	return *module && strcmp(module, BPF_MODULE) != 0 && !starts_with(module, "__builtin__");
}

static void write_line(struct buffer *text, uint64_t address, const char *name,
		       const struct symbol *symbol)
{
	buffer_printf(text, "%016" PRIx64 " %c %s", address, symbol->is_code ? 't' : 'd', name);
	if (*symbol->module)
		buffer_printf(text, "\t[%s]", symbol->module);
	buffer_add_char(text, '\n');
}

/* The end of the run of symbols from `first` that overlap one another. */
static size_t end_of_overlap(const struct symtab *table, size_t first)
{
	const struct symbol *symbols = table->symbols.items;
	size_t end = first + 1;

	while (table->is_dated && end < table->symbols.count &&
	       symbols[end].start < symbols[end - 1].reach)
		end++;
	return end;
}

/* NULL unless the run gives its addresses just one name, whatever the time. */
static const struct symbol *sole_name(const struct symbol *first, const struct symbol *end)
{
	const struct symbol *sole = NULL;

	for (const struct symbol *symbol = first; symbol < end; symbol++) {
		if (!*symbol->name)
			continue;
		if (sole && (sole->name != symbol->name || sole->start != symbol->start))
			return NULL;
		sole = symbol;
	}
	return sole;
}

void kallsyms_write(struct symtab *table, struct buffer *text)
{
	const struct symbol *last = NULL;

	symtab_settle(table);
	for (size_t first = 0, end; first < table->symbols.count; first = end) {
		end = end_of_overlap(table, first);

		const struct symbol *symbol =
			sole_name(table->symbols.items + first, table->symbols.items + end);

		if (!symbol)
			continue;
		if (last && last->start + last->size < symbol->start)
			write_line(text, last->start + last->size, KALLSYMS_GAP, last);
		write_line(text, symbol->start, symbol->name, symbol);
		last = symbol;
	}
	if (last)
		write_line(text, last->start + last->size, KALLSYMS_GAP, last);
}
