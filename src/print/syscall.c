/* The events of the system `syscalls`, which the kernel prints with code of its own. */
#include <ctype.h>
#include <inttypes.h>

#include "print/pointer.h"
#include "print/style.h"

#define ACCESS_MODE 3
#define TMPFILE_BIT 020000000 /* the one flag that openat's format leaves out */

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

static bool has_copies(const struct format *format)
{
	const struct fields *fields = format ? &format->fields : NULL;

	return fields && fields->count && fields->items[fields->count - 1].shape != FIELD_NUMBER;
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
		print_number(argument,
			     style->marks_hex && field_number(argument, scope->record) > 9 ? "0x"
											   : "",
			     scope->record, out);
		if (copy < end && is_copy_of(copy, argument))
			print_copy(copy++, argument, scope->record, out);
	}
	buffer_add_char(out, ')');
	return "";
}

static uint64_t open_flag(const struct node *table, const char *name)
{
	for (size_t i = 0; i < table->name_count; i++)
		if (bytes_equal(table->names[i].name, name))
			return table->names[i].value;
	return 0;
}

/* Its fields are the number, dfd, filename, flags, mode and the copy. */
static const char *print_openat(const struct style *style, struct scope *scope, struct buffer *out)
{
	const struct field *fields = style->format->fields.items;
	const struct record *record = scope->record;

	if (!field_fits(&fields[4], record))
		return print_enter(style, scope, out);
	uint64_t flags = (uint32_t)field_number(&fields[3], record);
	uint64_t tmpfile = TMPFILE_BIT | open_flag(style->open_flags, "O_DIRECTORY");
	uint64_t rest = (flags & tmpfile) == tmpfile ? flags & ~tmpfile : flags;
	struct bytes path = field_string(&fields[5], record);

	buffer_printf(out, "sys_openat(dfd: %" PRIu64 ", filename: %" PRIu64 " \"%.*s\", flags: ",
		      field_number(&fields[1], record), field_number(&fields[2], record),
		      (int)path.size, path.data);
	if (!(flags & ACCESS_MODE))
		buffer_add_text(out, flags ? "O_RDONLY|" : "O_RDONLY");
	if (rest != flags)
		buffer_add_text(out, rest ? "O_TMPFILE|" : "O_TMPFILE");
	print_flag_names(style->open_flags, rest, out);
	if (flags & (tmpfile | open_flag(style->open_flags, "O_CREAT")))
		buffer_printf(out, ", mode: 0%03o", (unsigned)field_number(&fields[4], record));
	buffer_add_char(out, ')');
	return "";
}

/* A kernel that prints them by name also has a table of them in the print format. */
static const struct node *find_open_flags(struct style *style, struct constants *constants)
{
	const struct format *format = style->format;

	if (strcmp(format->name, "sys_enter_openat") != 0 || format->fields.count != 6 ||
	    !template_compile(&style->compiled, format, constants))
		return NULL;
	array_each (step, &style->compiled.steps)
		if (step->value && step->value->kind == NODE_CHOICE &&
		    step->value->operands[1]->kind == NODE_FLAGS)
			return step->value->operands[1];
	return NULL;
}

/* The kernels that copy arguments do so. A recording says so even if it holds no copy. */
static bool marks_hex(const struct format *format, const struct meta *meta)
{
	return meta_get(meta, META_SYSCALL_COPIES) || has_copies(format) ||
	       has_copies(catalog_find(&meta->catalog, "syscalls:sys_enter_openat"));
}

static const char *print_exit(const struct style *style, struct scope *scope, struct buffer *out)
{
	buffer_add_text(out, "sys_");
	buffer_add_text(out, style->format->name + strlen("sys_exit_"));
	buffer_add_text(out, " -> ");
	print_number(style->fields[0], "0x", scope->record, out);
	return "";
}

bool style_for_syscall(struct style *style, struct constants *constants)
{
	const struct format *format = style->format;

	if (strcmp(format->system, "syscalls") != 0 || !format->fields.count)
		return false;
	const char *first = format->fields.items[0].name;

	if (strcmp(first, "__syscall_nr") != 0 && strcmp(first, "nr") != 0)
		return false;
	style->fields[0] = format_field(format, "ret");
	style->marks_hex = marks_hex(format, constants->meta);
	style->open_flags = find_open_flags(style, constants);
	if (style->open_flags)
		style->print = print_openat;
	else if (starts_with(format->name, "sys_enter_"))
		style->print = print_enter;
	else if (starts_with(format->name, "sys_exit_") && style->fields[0])
		style->print = print_exit;
	return style->print;
}
