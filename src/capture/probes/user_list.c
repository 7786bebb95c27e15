#include <inttypes.h>

#include "base/escape.h"
#include "capture/probes/probes.h"
#include "capture/probes/user_match.h"
#include "symbols/user/find_binary.h"

static int by_name(const void *left, const void *right)
{
	const struct match *a = left, *b = right;

	return strcmp(a->name, b->name) ?: COMPARE(a->symbol->address, b->symbol->address);
}

static void add_line(struct buffer *out, struct elf_file *file, const struct match *match)
{
	const char *source;
	uint32_t line;

	escape_for_terminal(out, bytes_of(match->name));
	buffer_repeat(out, ' ', 40 - MIN(strlen(match->name), 38));
	buffer_printf(out, "0x%" PRIx64, match->symbol->address);
	if (match->symbol->kind == ELF_SYMBOL_IFUNC) {
		buffer_add_text(out, "  IFUNC");
	} else if (elf_file_declaration(file, match->symbol->address, &source, &line)) {
		buffer_add_text(out, "  ");
		escape_for_terminal(out, bytes_of(source));
		buffer_printf(out, ":%u", line);
	}
	buffer_add_char(out, '\n');
}

int list_user_functions(const char *binary, const char *pattern, struct buffer *out,
			struct error *err)
{
	CLEANUP(elf_files_free) struct elf_files found = {0};
	CLEANUP(matches_free) struct matches matches = {0};

	if (find_binary(binary, &(struct binary_search){0}, &found, err) ||
	    match_functions(found.items[0], pattern ? pattern : "*", &matches, err))
		return -1;
	array_sort(&matches, by_name);
	array_each (match, &matches)
		add_line(out, found.items[0], match);
	return out->failed ? fail_memory(err) : 0;
}
