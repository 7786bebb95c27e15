#include "symbols/symtab.h"

#include "symbols/addresses.h"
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
	return copy.name && copy.module && copy.file && array_add(&table->symbols, copy);
}

static int by_address(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->order, b->order);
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

	for (size_t i = 0; i < table->symbols.count; i++) {
		if (kept && symbols[i].start == symbols[kept - 1].start)
			continue;
		symbols[kept] = symbols[i];
		symbols[kept].order = kept;
		kept++;
	}
	table->sorted = table->symbols.count = kept;
}

const struct symbol *symtab_find(struct symtab *table, uint64_t address)
{
	symtab_settle(table);

	const struct symbol *symbols = table->symbols.items;
	size_t low = count_up_to(&table->symbols, start, address);

	return low && address - symbols[low - 1].start < symbols[low - 1].size ? &symbols[low - 1]
									       : NULL;
}

const struct symbol *symtab_find_code(struct symtab *table, uint64_t address)
{
	const struct symbol *symbol = symtab_find(table, address);

	return symbol && symbol->is_code ? symbol : NULL;
}

void symtab_free(struct symtab *table)
{
	array_free(&table->symbols);
	intern_free(&table->strings);
	buffer_free(&table->kallsyms);
	table->sorted = 0;
}
