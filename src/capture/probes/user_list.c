#include <inttypes.h>

#include "base/cursor.h"
#include "base/escape.h"
#include "capture/probes/probes.h"
#include "capture/probes/user_match.h"
#include "symbols/user/demangle.h"
#include "symbols/user/find_binary.h"
#include "symbols/user/usdt_operand.h"

#define NAME_WIDTH 40

static int by_name(const void *left, const void *right)
{
	const struct match *a = left, *b = right;

	return strcmp(a->name, b->name) ?: COMPARE(a->symbol->address, b->symbol->address);
}

/* A row is two C strings: a name, and the rest of its line. */
static void put_function(struct buffer *rows, struct elf_file *file, const struct match *match)
{
	const char *source;
	uint32_t line;

	buffer_printf(rows, "%s%c0x%" PRIx64, match->name, 0, match->symbol->address);
	if (match->symbol->kind == ELF_SYMBOL_IFUNC)
		buffer_add_text(rows, "  IFUNC");
	else if (elf_file_declaration(file, match->symbol->address, &source, &line))
		buffer_printf(rows, "  %s:%u", source, line);
	buffer_add_char(rows, '\0');
}

static void put_usdt(struct buffer *rows, struct elf_file *file, const struct usdt_note *note,
		     size_t places)
{
	struct usdt_operands operands;

	usdt_read_operands(file, note, &operands);
	buffer_printf(rows, "%%%s:%s%c0x%" PRIx64 "  USDT(", note->provider, note->name, 0,
		      note->address);
	for (size_t i = 0; i < operands.count; i++) {
		const struct value *operand = &operands.items[i];

		buffer_printf(rows, "%sarg%zu:%s", i ? ", " : "", i + 1,
			      operand->kind && place_is_known(operand->place)
				      ? TEXT("%c%d", operand->kind == VALUE_SIGNED ? 's' : 'u',
					     operand->size * 8)
				      : "?");
	}
	buffer_printf(rows, ")%s%c", places > 1 ? TEXT(", in %zu places", places) : "", 0);
}

static void put_usdt_probes(struct buffer *rows, struct elf_file *file,
			    const struct usdt_notes *notes)
{
	for (size_t first = 0, end = 0; first < notes->count; first = end) {
		while (end < notes->count &&
		       usdt_is_same_probe(&notes->items[first], &notes->items[end]))
			end++;
		put_usdt(rows, file, &notes->items[first], end - first);
	}
}

static int find_rows(struct elf_file *file, struct bytes question, struct buffer *rows,
		     struct error *err)
{
	CLEANUP(matches_free) struct matches matches = {0};
	CLEANUP(usdt_notes_free) struct usdt_notes notes = {0};
	bool is_usdt = *question.data == '%';
	const char *pattern = question.data[is_usdt] ? question.data + is_usdt : "*";

	if (!usdt_find(file, pattern, &notes))
		return fail_memory(err);
	if (is_usdt && !notes.count)
		return fail(err, "no USDT probe in %s matches %%%s", elf_file_path(file), pattern);
	if (!is_usdt && match_functions(file, pattern, &matches, err) && !notes.count)
		return -1;
	array_sort(&matches, by_name);
	array_each (match, &matches)
		put_function(rows, file, match);
	put_usdt_probes(rows, file, &notes);
	return 0;
}

/* Every alias too, and without the DWARF, which is slow to read. */
static int find_names(struct elf_file *file, struct bytes question, struct buffer *names,
		      struct error *err)
{
	CLEANUP(usdt_notes_free) struct usdt_notes notes = {0};
	struct elf_symbols symbols = elf_file_symbols(file);

	for (size_t i = 0; i < symbols.count; i++) {
		AUTO(free) char *name = demangle_short(symbols.items[i].name);

		if (name && symbols.items[i].kind != ELF_SYMBOL_DATA && !strstr(name, ".cold"))
			buffer_printf(names, "%s%c", name, 0);
	}
	if (!usdt_find(file, "*", &notes))
		return fail_memory(err);
	array_each (note, &notes)
		buffer_printf(names, "%%%s:%s%c", note->provider, note->name, 0);
	return 0;
}

static int ask(const char *binary, elf_query *query, const char *question, struct buffer *answer,
	       struct error *err)
{
	CLEANUP(elf_files_free) struct elf_files found = {0};

	if (find_binary(binary, &(struct binary_search){0}, &found, err))
		return -1;
	return guarded_elf_ask(found.items[0], query, bytes_of(question), answer, err);
}

int list_user_functions(const char *binary, const char *pattern, struct buffer *out,
			struct error *err)
{
	CLEANUP(buffer_free) struct buffer rows = {0};

	if (ask(binary, find_rows, pattern ? pattern : "*", &rows, err))
		return -1;
	for (struct cursor in = cursor_over(buffer_bytes(&rows), false); in.left && !in.failed;) {
		struct bytes name = bytes_of(cursor_string(&in));

		escape_for_terminal(out, name);
		buffer_repeat(out, ' ', NAME_WIDTH - MIN(name.size, NAME_WIDTH - 2));
		escape_for_terminal(out, bytes_of(cursor_string(&in)));
		buffer_add_char(out, '\n');
	}
	return out->failed ? fail_memory(err) : 0;
}

int list_user_names(const char *binary, struct strings *names, struct error *err)
{
	CLEANUP(buffer_free) struct buffer answer = {0};

	if (ask(binary, find_names, "", &answer, err))
		return -1;
	for (struct cursor in = cursor_over(buffer_bytes(&answer), false); in.left && !in.failed;)
		if (!strings_add(names, cursor_string(&in)))
			return fail_memory(err);
	return 0;
}
