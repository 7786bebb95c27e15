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
	/* Absolute symbols are no addresses, and $x or $d mark the kind of bytes on Arm. */
	return !*end && entry->address && !strchr("Aa", entry->type) && *entry->name.data != '$';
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

static void write_line(struct buffer *text, uint64_t address, const char *name,
		       const struct symbol *symbol)
{
	buffer_printf(text, "%016" PRIx64 " %c %s", address, symbol->is_code ? 't' : 'd', name);
	if (*symbol->module)
		buffer_printf(text, "\t[%s]", symbol->module);
	buffer_add_char(text, '\n');
}

void kallsyms_write(struct symtab *table, struct buffer *text)
{
	symtab_settle(table);
	for (size_t i = 0; i < table->symbols.count; i++) {
		const struct symbol *symbol = &table->symbols.items[i];
		uint64_t end = symbol->start + symbol->size;

		write_line(text, symbol->start, symbol->name, symbol);
		if (i + 1 == table->symbols.count || symbol[1].start > end)
			write_line(text, end, GAP_MARKER, symbol);
	}
}
