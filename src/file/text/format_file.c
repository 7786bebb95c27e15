/* Writes the format file that a kernel would have for a kind of event. */
#include "file/text/kinds.h"
#include "file/text/scan.h"

#define COMMON_FIELDS                                                                  \
	"\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"         \
	"\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"         \
	"\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n" \
	"\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"

static void write_field(const struct column *column, struct buffer *out)
{
	const struct type *type = type_info(column->type);

	if (type->storage == STORED_LOCATED)
		buffer_printf(out, "\tfield:__data_loc char[] %s", column->name.data);
	else
		buffer_printf(out, "\tfield:%s %s", type->declaration, column->name.data);
	if (type->storage == STORED_CHARS)
		buffer_printf(out, "[%u]", column->size);
	else if (type->storage == STORED_WORDS)
		buffer_printf(out, "[%u]", column->size / 8);
	else if (type->storage == STORED_TRAILING)
		buffer_add_text(out, "[]");
	buffer_printf(out, ";\toffset:%u;\tsize:%u;\tsigned:%d;\n", column->offset, column->size,
		      type->is_signed);
}

/* How many of the kind's fields the pattern prints; none if it needs one that the kind lacks. */
static size_t fields_printed(const struct kind *kind, const char *pattern)
{
	struct piece piece;
	size_t count = 0;

	if (!pattern || *pattern == '~')
		return 0;
	for (; pattern_next(&pattern, &piece) && piece.name.size; count++)
		if (!kind_column(kind, piece.name, 0))
			return 0;
	return count;
}

static const char *best_pattern(const struct kind *kind)
{
	const char *best = "";
	size_t most = 0;

	if (!kind->known)
		return kind_column(kind, bytes_of(TEXT_FIELD), 0) ? "{string " TEXT_FIELD "}" : "";
	for (size_t i = 0; i < COUNT_OF(kind->known->patterns); i++) {
		size_t count = fields_printed(kind, kind->known->patterns[i]);

		if (count > most) {
			best = kind->known->patterns[i];
			most = count;
		}
	}
	return best;
}

static void write_conversion(const struct column *column, struct buffer *out,
			     struct buffer *arguments)
{
	const struct type *type = type_info(column->type);

	buffer_add_text(out, type->conversion);
	buffer_add_text(arguments, ", ");
	for (const char *at = type->argument; *at; at++) {
		if (*at == '@')
			buffer_add_text(arguments, column->name.data);
		else
			buffer_add_char(arguments, *at);
	}
}

/* By the best pattern, with any further fields after it, unless the whole text was kept. */
static void write_print(const struct kind *kind, struct buffer *out)
{
	CLEANUP(buffer_free) struct buffer arguments = {0};
	const char *pattern = best_pattern(kind);
	bool is_kept = !kind->known && *pattern, is_printed[MAX_TEXT_FIELDS] = {0};
	struct piece piece;

	buffer_add_char(out, '"');
	while (pattern_next(&pattern, &piece)) {
		const struct column *column = kind_column(kind, piece.name, 0);

		buffer_add(out, piece.literal.data, piece.literal.size);
		if (column) {
			write_conversion(column, out, &arguments);
			is_printed[column - kind->columns.items] = true;
		}
	}
	for (size_t i = 0; i < kind->columns.count && !is_kept; i++) {
		if (is_printed[i])
			continue;
		buffer_printf(out, "%s%s=", arguments.size ? " " : "",
			      kind->columns.items[i].name.data);
		write_conversion(&kind->columns.items[i], out, &arguments);
	}
	buffer_printf(out, "\"%s", buffer_text(&arguments));
	out->failed |= arguments.failed;
}

/* What a system call's pointer led to, if the text has that. */
static void write_copy(const struct column *copy, struct buffer *out, struct buffer *arguments)
{
	if (!copy)
		return;
	bool is_buffer = copy->type == TYPE_BYTES;

	buffer_add_text(out, is_buffer ? " (%s)" : " \\\"%s\\\"");
	buffer_printf(arguments, is_buffer ? ", __print_dynamic_array(%s, 1)" : ", __get_str(%s)",
		      copy->name.data);
}

/* The first field is the call's number, which is not printed. */
static void write_syscall_print(const struct kind *kind, struct buffer *out)
{
	if (starts_with(kind->name, "sys_exit_")) {
		buffer_add_text(out, "\"0x%lx\", REC->ret");
		return;
	}
	buffer_add_char(out, '"');
	CLEANUP(buffer_free) struct buffer arguments = {0};

	for (size_t i = 1; i < kind->columns.count; i++) {
		const struct column *column = &kind->columns.items[i];

		if (column->type != TYPE_HEX)
			continue;
		buffer_printf(out, "%s%s: 0x%%08lx", arguments.size ? ", " : "", column->name.data);
		buffer_printf(&arguments, ", REC->%s", column->name.data);
		write_copy(kind_column(kind, bytes_of(TEXT("__%s_val", column->name.data)), 0), out,
			   &arguments);
	}
	buffer_printf(out, "\"%s", buffer_text(&arguments));
	out->failed |= arguments.failed;
}

void kind_write_format(const struct kind *kind, struct buffer *out)
{
	buffer_printf(out, "name: %s\nID: %u\nformat:\n" COMMON_FIELDS, kind->name, kind->id);
	array_each (column, &kind->columns)
		write_field(column, out);
	buffer_add_text(out, "\nprint fmt: ");
	if (kind->print)
		buffer_add_text(out, kind->print);
	else if (!strcmp(kind->system, "syscalls"))
		write_syscall_print(kind, out);
	else
		write_print(kind, out);
	buffer_add_char(out, '\n');
}
