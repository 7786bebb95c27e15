#include "symbols/symtab.h"

#include "base/sorted.h"
#include "base/util.h"
#include "symbols/kallsyms.h"

static const char *keep(struct symtab *table, const char *text)
{
	return text && *text ? intern(&table->strings, bytes_of(text)) : "";
}

bool symtab_add(struct symtab *table, const struct symbol *symbol)
{
	struct symbol copy = *symbol;

	copy.name = keep(table, symbol->name);
	copy.module = keep(table, symbol->module);
	copy.file = keep(table, symbol->file);
	copy.order = table->symbols.count;
	table->is_dated |= symbol->since;
	return copy.name && copy.module && copy.file && array_add(&table->symbols, copy);
}

static int by_address(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	if (a->start != b->start)
		return COMPARE(a->start, b->start);
	return a->since != b->since ? COMPARE(a->since, b->since) : COMPARE(a->order, b->order);
}

static void learn_source(struct symbol *kept, const struct symbol *repeat)
{
	if (!*kept->file) {
		kept->file = repeat->file;
		kept->line = repeat->line;
	}
}

void symtab_settle(struct symtab *table)
{
	if (table->kallsyms.size) {
		/* Without the memory for them, addresses stay numbers. */
		kallsyms_parse(table, buffer_bytes(&table->kallsyms));
		buffer_free(&table->kallsyms);
	}
	if (table->sorted == table->symbols.count)
		return;
	array_sort(&table->symbols, by_address);

	struct symbol *symbols = table->symbols.items;
	size_t kept = 0;
	uint64_t reach = 0;

	for (size_t i = 0; i < table->symbols.count; i++) {
		if (kept && symbols[i].start == symbols[kept - 1].start &&
		    symbols[i].since == symbols[kept - 1].since) {
			learn_source(&symbols[kept - 1], &symbols[i]);
			continue;
		}
		symbols[kept] = symbols[i];
		symbols[kept].order = kept;
		symbols[kept].reach = reach = MAX(reach, symbols[i].start + symbols[i].size);
		kept++;
	}
	table->sorted = table->symbols.count = kept;
}

static bool holds(const struct symbol *symbol, uint64_t address)
{
	return address - symbol->start < symbol->size;
}

/* Of the symbols that start where `last` does, the one in force at `ts`. `first` is their oldest.
 */
static const struct symbol *version_at(const struct symbol *first, const struct symbol *last,
				       uint64_t ts)
{
	size_t count = count_keys_up_to(first, last + 1 - first, sizeof(*first),
					offsetof(struct symbol, since), ts);

	return count ? first + count - 1 : NULL;
}

static const struct symbol *first_at(const struct symtab *table, const struct symbol *symbol)
{
	if (symbol == table->symbols.items || symbol[-1].start != symbol->start)
		return symbol;
	return table->symbols.items +
	       (symbol->start ? count_up_to(&table->symbols, start, symbol->start - 1) : 0);
}

/* `count` symbols start at or below the address. */
static const struct symbol *find_dated(const struct symtab *table, size_t count, uint64_t address,
				       uint64_t ts)
{
	const struct symbol *symbols = table->symbols.items, *newest = NULL;

	while (count && symbols[count - 1].reach > address) {
		const struct symbol *first = first_at(table, &symbols[count - 1]);
		const struct symbol *then = version_at(first, &symbols[count - 1], ts);

		if (then && holds(then, address) && (!newest || then->since > newest->since))
			newest = then;
		count = first - symbols;
	}
	if (!newest || !*newest->name)
		return NULL;
	/* Code that has come back to its place is the same function. */
	const struct symbol *first = first_at(table, newest);

	return first->name == newest->name && first->size == newest->size ? first : newest;
}

const struct symbol *symtab_find(struct symtab *table, uint64_t address, uint64_t ts)
{
	symtab_settle(table);

	const struct symbol *symbols = table->symbols.items;
	size_t count = count_up_to(&table->symbols, start, address);

	if (table->is_dated)
		return find_dated(table, count, address, ts);
	return count && holds(&symbols[count - 1], address) ? &symbols[count - 1] : NULL;
}

const struct symbol *symtab_find_code(struct symtab *table, uint64_t address, uint64_t ts)
{
	const struct symbol *symbol = symtab_find(table, address, ts);

	return symbol && symbol->is_code ? symbol : NULL;
}

void symtab_free(struct symtab *table)
{
	array_free(&table->symbols);
	intern_free(&table->strings);
	buffer_free(&table->kallsyms);
	table->sorted = 0;
	table->is_dated = false;
}
