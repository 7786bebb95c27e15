#include "symbols/kallsyms.h"

#include <inttypes.h>

#define GAP_MARKER "[unknown]"
#define LONGEST_LINE 1024
/* kallsyms has no sizes. These bound a symbol that nothing of its own module follows closely. */
#define LARGEST_CODE (256 << 10)
#define LARGEST_DATA (16 << 20)
#define LAST_SYMBOL_SIZE 4096

struct entry {
	uint64_t address;
	struct bytes name, module;
	char type;
};

static struct bytes next_word(struct bytes *line)
{
	while (line->size && (uint8_t)*line->data <= ' ')
		line->data++, line->size--;
	struct bytes word = {line->data, 0};

	while (line->size && (uint8_t)*line->data > ' ')
		line->data++, line->size--, word.size++;
	return word;
}

static bool parse_line(struct bytes line, struct entry *entry)
{
	struct bytes address = next_word(&line), type = next_word(&line);
	char digits[17] = {0}, *end;

	entry->name = next_word(&line);
	entry->module = next_word(&line);
	if (address.size >= sizeof(digits) || type.size != 1 || !entry->name.size)
		return false;
	memcpy(digits, address.data, address.size);
	entry->address = strtoull(digits, &end, 16);
	entry->type = *type.data;
	if (entry->module.size >= 2)
		entry->module = (struct bytes){entry->module.data + 1, entry->module.size - 2};
	/* $x or $d mark the kind of bytes on Arm. */
	return !*end && entry->address && !strchr(KALLSYMS_PLACELESS_TYPES, entry->type) &&
	       *entry->name.data != '$';
}

static int by_address(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return a->address != b->address ? COMPARE(a->address, b->address)
					: COMPARE(a->name.data, b->name.data);
}

static bool marks_an_end(struct bytes name)
{
	return bytes_equal(name, GAP_MARKER) || bytes_equal(name, "_etext") ||
	       bytes_equal(name, "_einittext") || bytes_equal(name, "_end");
}

static uint64_t size_before(const struct entry *entry, const struct entry *next, bool is_code)
{
	if (!next)
		return LAST_SYMBOL_SIZE;
	uint64_t distance = next->address - entry->address;
	bool same_module = entry->module.size == next->module.size &&
			   !memcmp(entry->module.data, next->module.data, next->module.size);

	if (same_module && distance <= (is_code ? LARGEST_CODE : LARGEST_DATA))
		return distance;
	return MIN(distance, LAST_SYMBOL_SIZE);
}

static bool add_entry(struct symtab *table, const struct entry *entry, const struct entry *next)
{
	char name[LONGEST_LINE] = {0}, module[128] = {0};
	bool is_code = strchr("TtWw", entry->type);

	memcpy(name, entry->name.data, MIN(entry->name.size, sizeof(name) - 1));
	memcpy(module, entry->module.data, MIN(entry->module.size, sizeof(module) - 1));
	return symtab_add(table, &(struct symbol){.start = entry->address,
						  .size = size_before(entry, next, is_code),
						  .name = name,
						  .module = module,
						  .is_code = is_code});
}

bool kallsyms_parse(struct symtab *table, struct bytes text)
{
	ARRAY(struct entry) entries = {0};
	struct entry entry;
	bool ok = true;

	for (struct bytes line; ok && bytes_next_line(&text, &line);)
		ok = !parse_line(line, &entry) || array_add(&entries, entry);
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
			write_line(text, last->start + last->size, GAP_MARKER, last);
		write_line(text, symbol->start, symbol->name, symbol);
		last = symbol;
	}
	if (last)
		write_line(text, last->start + last->size, GAP_MARKER, last);
}
