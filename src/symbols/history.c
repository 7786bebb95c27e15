#include "symbols/history.h"

#include "base/sorted.h"
#include "base/util.h"

static struct history_entry *entry_at(const struct symbol_history *history, uint64_t address)
{
	const struct mapping *piece = mappings_find(&history->current, address);

	return piece ? &history->entries.items[piece->object] : NULL;
}

const struct symbol *symbol_history_find(const struct symbol_history *history, uint64_t address)
{
	const struct history_entry *entry = entry_at(history, address);

	return entry ? &entry->symbol : NULL;
}

uint64_t symbol_history_next(const struct symbol_history *history, uint64_t address)
{
	size_t next = count_up_to(&history->current, start, address);

	return next < history->current.count ? history->current.items[next].start : UINT64_MAX;
}

bool symbol_history_overlaps(const struct symbol_history *history, const struct symbol *symbol)
{
	return entry_at(history, symbol->start) ||
	       symbol_history_next(history, symbol->start) - symbol->start < symbol->size;
}

static bool is_current(const struct symbol_history *history, const struct symbol *symbol)
{
	const struct mapping *piece = mappings_find(&history->current, symbol->start);

	return piece && piece->start == symbol->start &&
	       piece->end - piece->start == symbol->size &&
	       history->entries.items[piece->object].symbol.start == symbol->start &&
	       history->entries.items[piece->object].symbol.name == symbol->name;
}

static bool replace_under(struct symbol_history *history, struct symbol *symbol)
{
	const struct mappings *current = &history->current;

	for (size_t i = count_up_to(current, start, symbol->start + symbol->size - 1);
	     i-- && current->items[i].end > symbol->start;) {
		struct history_entry *old = &history->entries.items[current->items[i].object];

		symbol->since = MAX(symbol->since, old->symbol.since + 1);
		if (!old->is_stored && !array_add(&history->replaced, current->items[i].object))
			return false;
	}
	return true;
}

bool symbol_history_add(struct symbol_history *history, const struct symbol *symbol)
{
	struct symbol copy = *symbol;
	struct mapping place = {copy.start, copy.start + copy.size, 0, history->entries.count};

	copy.name = intern(&history->strings, bytes_of(symbol->name));
	copy.module = intern(&history->strings, bytes_of(symbol->module ? symbol->module : ""));
	copy.file = NULL;
	if (!copy.name || !copy.module)
		return false;
	if (place.end <= place.start || is_current(history, &copy))
		return true;
	return replace_under(history, &copy) &&
	       array_add(&history->entries, (struct history_entry){copy}) &&
	       mappings_add(&history->current, &place);
}

static bool store(struct history_entry *entry, struct symtab *trace)
{
	if (!entry || entry->is_stored)
		return true;
	entry->is_stored = true;
	return symtab_add(trace, &entry->symbol);
}

static bool holds_any(const struct symbol *symbol, const struct addresses *sorted)
{
	size_t count = count_keys_up_to(sorted->items, sorted->count, sizeof(uint64_t), 0,
					symbol->start + symbol->size - 1);

	return count && sorted->items[count - 1] >= symbol->start;
}

/* An event may be read a round after it happened, so what was replaced is kept for two. */
bool symbol_history_store(struct symbol_history *history, struct addresses *seen,
			  struct symtab *trace)
{
	size_t kept = 0;

	addresses_sort(seen);
	array_each (address, seen)
		if (!store(entry_at(history, *address), trace))
			return false;
	for (size_t i = 0; i < history->replaced.count; i++) {
		uint32_t index = history->replaced.items[i];
		struct history_entry *entry = &history->entries.items[index];

		if (holds_any(&entry->symbol, seen) && !store(entry, trace))
			return false;
		if (i >= history->replaced_before)
			history->replaced.items[kept++] = index;
	}
	history->replaced.count = history->replaced_before = kept;
	return true;
}

void symbol_history_free(struct symbol_history *history)
{
	array_free(&history->entries);
	array_free(&history->replaced);
	mappings_free(&history->current);
	intern_free(&history->strings);
}
