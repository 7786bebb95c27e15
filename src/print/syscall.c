/* The events of the system `syscalls`, which the kernel prints with code of its own. */
#include <ctype.h>

#include "print/pointer.h"
#include "print/style.h"

static void print_number(const struct field *field, const char *prefix, const struct record *record,
			 struct buffer *out)
{
	if (!field_fits(field, record)) {
		buffer_add_char(out, '?');
		return;
	}
	buffer_add_text(out, prefix);
	buffer_add_hex(out, narrow(field_number(field, record), field->size, false), 0, '0');
}

/* In hex, and as text if any of it is. `size` is that of the whole buffer. */
static void print_buffer(struct bytes bytes, uint64_t size, struct buffer *out)
{
	bool is_cut = bytes.size < size, has_text = false;

	buffer_add_text(out, " (");
	print_hex_bytes(bytes, ":", out);
	buffer_add_text(out, is_cut ? ", ...)" : ")");
	size_t without_text = out->size;

	buffer_add_text(out, " \"");
	for (size_t i = 0; i < bytes.size; i++) {
		bool is_text = isascii(bytes.data[i]) && isprint((uint8_t)bytes.data[i]);

		has_text |= is_text;
		buffer_add_char(out, is_text ? bytes.data[i] : '.');
	}
	buffer_add_text(out, is_cut ? "\"..." : "\"");
	if (!has_text)
		out->size = without_text;
}

/* What the kernel copied from where `argument` points. A buffer's size is the next argument. */
static void print_copy(const struct field *copy, const struct field *argument,
		       const struct record *record, struct buffer *out)
{
	struct bytes bytes = field_bytes(copy, record);

	if (!bytes.size)
		return;
	if (copy->shape == FIELD_ARRAY) {
		print_buffer(bytes,
			     argument[1].shape == FIELD_NUMBER ? field_number(argument + 1, record)
							       : 0,
			     out);
		return;
	}
	buffer_add_text(out, " \"");
	buffer_add(out, bytes.data, field_string(copy, record).size);
	buffer_add_char(out, '"');
}

static bool is_copy_of(const struct field *copy, const struct field *argument)
{
	return starts_with(copy->name, "__") && starts_with(copy->name + 2, argument->name) &&
	       !strcmp(copy->name + 2 + strlen(argument->name), "_val");
}

/* The first field is the call's number. The copies follow the arguments, in their order. */
static const char *print_enter(const struct style *style, struct scope *scope, struct buffer *out)
{
	const struct fields *fields = &style->format->fields;
	const struct field *first = fields->items + 1, *end = fields->items + fields->count;
	const struct field *copies = first;

	while (copies < end && copies->shape == FIELD_NUMBER)
		copies++;
	const struct field *copy = copies;

	buffer_add_text(out, "sys_");
	buffer_add_text(out, style->format->name + strlen("sys_enter_"));
	buffer_add_char(out, '(');
	for (const struct field *argument = first; argument < copies; argument++) {
		buffer_add_text(out, argument > first ? ", " : "");
		buffer_add_text(out, argument->name);
		buffer_add_text(out, ": ");
		print_number(argument, "", scope->record, out);
		if (copy < end && is_copy_of(copy, argument))
			print_copy(copy++, argument, scope->record, out);
	}
	buffer_add_char(out, ')');
	return "";
}

static const char *print_exit(const struct style *style, struct scope *scope, struct buffer *out)
{
	buffer_add_text(out, "sys_");
	buffer_add_text(out, style->format->name + strlen("sys_exit_"));
	buffer_add_text(out, " -> ");
	print_number(style->fields[0], "0x", scope->record, out);
	return "";
}

bool style_for_syscall(struct style *style)
{
	const struct format *format = style->format;

	if (strcmp(format->system, "syscalls") != 0 || !format->fields.count)
		return false;
	const char *first = format->fields.items[0].name;

	if (strcmp(first, "__syscall_nr") != 0 && strcmp(first, "nr") != 0)
		return false;
	style->fields[0] = format_field(format, "ret");
	if (starts_with(format->name, "sys_enter_"))
		style->print = print_enter;
	else if (starts_with(format->name, "sys_exit_") && style->fields[0])
		style->print = print_exit;
	return style->print;
}
