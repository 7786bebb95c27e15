#include "symbols/jit/perf_map.h"

#include "base/io.h"

#define CHUNK_SIZE (1 << 20)

bool perf_map_parse_line(const char *line, struct symbol *symbol)
{
	char *after_start, *name;

	*symbol = (struct symbol){.start = strtoull(line, &after_start, 16), .is_code = true};
	symbol->size = strtoull(after_start, &name, 16);
	symbol->name = name + 1;
	return name != after_start && *name == ' ' && name[1] &&
	       symbol->start + symbol->size > symbol->start;
}

/* `text` is whole lines. */
static bool gather(char *text, const char *end, struct symtab *known, struct symtab *found)
{
	for (char *newline; (newline = memchr(text, '\n', end - text)); text = newline + 1) {
		struct symbol symbol;

		*newline = '\0';
		if (perf_map_parse_line(text, &symbol) &&
		    !symtab_find(known, symbol.start, UINT64_MAX) && !symtab_add(found, &symbol))
			return false;
	}
	return true;
}

/* Of two lines for one address, the first stays: the other tells of a time after the recording. */
ssize_t perf_map_fill_in(int fd, struct symtab *table)
{
	CLEANUP(symtab_free) struct symtab found = {0};
	AUTO(free) char *chunk = malloc(CHUNK_SIZE);

	for (uint64_t at = 0; chunk;) {
		ssize_t size = pread_all(fd, chunk, CHUNK_SIZE, at);
		const char *end = size > 0 ? memrchr(chunk, '\n', size) : NULL;

		if (!end++)
			break;
		at += end - chunk;
		if (!gather(chunk, end, table, &found))
			return -1;
	}
	array_each (symbol, &found.symbols)
		if (!symtab_add(table, symbol))
			return -1;
	return chunk ? (ssize_t)found.symbols.count : -1;
}
