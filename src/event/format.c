#include "event/naming.h"

#include <ctype.h>
#include <stdio.h>

#define LONGEST_FIELD_LINE 512

static char *trim(char *text)
{
	char *end = text + strlen(text);

	while (end > text && isspace((uint8_t)end[-1]))
		*--end = '\0';
	return text + strspn(text, " \t");
}

/* For arrays whose declaration gives no usable length. Unknown types count as bytes. */
static uint8_t size_of_type(const char *type, struct abi abi)
{
	if (strchr(type, '*'))
		return abi.long_size;
	if (strstr(type, "long long") || ends_with(type, "64") || ends_with(type, "64_t"))
		return 8;
	if (strstr(type, "long") || ends_with(type, "size_t"))
		return abi.long_size;
	if (strstr(type, "short") || ends_with(type, "16") || ends_with(type, "16_t"))
		return 2;
	if (ends_with(type, "int") || ends_with(type, "32") || ends_with(type, "32_t") ||
	    ends_with(type, "pid_t"))
		return 4;
	return 1;
}

static void classify(struct field *field, const char *dimension, struct abi abi)
{
	field->is_pointer = strchr(field->type, '*');
	if (field->place == FIELD_FIXED && !field->size)
		field->place = FIELD_TRAILING;
	if (!dimension && field->place == FIELD_FIXED) {
		field->shape = is_integer_size(field->size) ? FIELD_NUMBER : FIELD_ARRAY;
		field->element_size = field->shape == FIELD_NUMBER ? field->size : 1;
		field->is_signed &= field->shape == FIELD_NUMBER;
		return;
	}
	char *end = NULL;
	unsigned long length = dimension ? strtoul(dimension, &end, 0) : 0;
	bool has_length = length && *end == ']' && field->size % length == 0;

	field->element_size = has_length && is_integer_size(field->size / length)
				      ? field->size / length
				      : size_of_type(field->type, abi);
	field->shape = !strcmp(field->type, "char") || !strcmp(field->type, "const char")
			       ? FIELD_STRING
			       : FIELD_ARRAY;
}

static bool number_after(const char *text, const char *key, uint32_t *value)
{
	const char *at = strstr(text, key);
	char *end;

	if (!at)
		return false;
	at += strlen(key);
	unsigned long long number = strtoull(at, &end, 10);

	*value = number;
	return end > at && number <= INT32_MAX;
}

/* Splits "char comm[16]" or "__data_loc char[] name" in place. False when out of memory. */
static bool parse_declaration(struct field *field, char *text, struct abi abi)
{
	char *dimension = strchr(text, '['), *name;

	if (starts_with(text, "__data_loc ") || starts_with(text, "__rel_loc ")) {
		field->place = text[2] == 'd' ? FIELD_DATA_LOC : FIELD_REL_LOC;
		text = strchr(text, ' ');
	}
	if (dimension && ends_with(text, "]"))
		*dimension = '\0';
	text = trim(text);
	for (name = text + strlen(text); name > text; name--)
		if (!isalnum((uint8_t)name[-1]) && name[-1] != '_')
			break;
	field->name = strdup(name);
	*name = '\0';
	text[strcspn(text, "[")] = '\0';
	field->type = strdup(trim(text));
	if (!field->name || !field->type)
		return false;
	classify(field, dimension ? dimension + 1 : NULL, abi);
	return true;
}

/* A line that is not a well-formed field is passed over. False when out of memory. */
static bool parse_field_line(struct fields *fields, struct bytes line, struct abi abi)
{
	char copy[LONGEST_FIELD_LINE];
	uint32_t offset, size, is_signed = 0;

	if (line.size >= sizeof(copy))
		return true;
	memcpy(copy, line.data, line.size);
	copy[line.size] = '\0';

	char *text = trim(copy), *colon = strchr(text, ':'), *rest = strchr(text, ';');

	if (!starts_with(text, "field") || !colon || !rest || colon > rest ||
	    !number_after(rest, "offset:", &offset) || !number_after(rest, "size:", &size))
		return true;
	number_after(rest, "signed:", &is_signed);
	*rest = '\0';

	struct field *field = array_push(fields);

	if (!field)
		return false;
	*field = (struct field){.offset = offset,
				.size = size,
				.is_signed = is_signed,
				.big_endian = abi.big_endian};
	field_prepare(field);
	return parse_declaration(field, trim(colon + 1), abi);
}

bool fields_parse(struct fields *fields, struct bytes text, struct abi abi)
{
	for (struct bytes line; bytes_next_line(&text, &line);)
		if (!parse_field_line(fields, line, abi))
			return false;
	return true;
}

const struct field *fields_find(const struct fields *fields, const char *name)
{
	array_each (field, fields)
		if (!strcmp(field->name, name))
			return field;
	return NULL;
}

void fields_free(struct fields *fields)
{
	array_each (field, fields) {
		free(field->name);
		free(field->type);
	}
	array_free(fields);
}

static bool split_off_common(struct format *format)
{
	struct fields *own = &format->fields;
	size_t count = 0;

	while (count < own->count && starts_with(own->items[count].name, "common_"))
		count++;
	if (!count)
		return true;
	if (!array_reserve(&format->common, count))
		return false;
	memcpy(format->common.items, own->items, count * sizeof(*own->items));
	format->common.count = count;
	own->count -= count;
	memmove(own->items, own->items + count, own->count * sizeof(*own->items));
	format->pid = fields_find(&format->common, "common_pid");
	format->flags = fields_find(&format->common, "common_flags");
	format->preempt_count = fields_find(&format->common, "common_preempt_count");
	return true;
}

/* A kernel stack's format claims 8 frames, whatever the record holds. */
static void unbound_stack(struct format *format)
{
	if (strcmp(format->full_name, "ftrace:kernel_stack") != 0)
		return;
	array_each (field, &format->fields)
		if (!strcmp(field->name, "caller"))
			field->place = FIELD_TRAILING;
}

/* A system call's copy of a buffer is declared as a string, but goes on after a NUL. */
static void find_buffers(struct format *format)
{
	if (strcmp(format->system, "syscalls") != 0)
		return;
	array_each (field, &format->fields)
		if (field->shape == FIELD_STRING &&
		    strstr(format->print, TEXT("__print_dynamic_array(%s,", field->name)))
			field->shape = FIELD_ARRAY;
}

static int parse_text(struct format *format, struct error *err)
{
	static const char print_key[] = "\nprint fmt: ";
	const char *text = format->text, *print = strstr(text, print_key);
	struct bytes head = {text, print ? (size_t)(print - text) : strlen(text)};

	if (!starts_with(text, "name: ") || !number_after(text, "\nID: ", &format->id) ||
	    format->id >= RECORD_LOSS)
		return fail(err, "an event format of the system %s lacks a name or an id",
			    format->system);
	format->print = print ? print + strlen(print_key) : "";
	text += strlen("name: ");
	format->name = strndup(text, strcspn(text, "\n"));
	if (!format->name ||
	    asprintf(&format->full_name, "%s:%s", format->system, format->name) < 0) {
		format->full_name = NULL;
		return fail_memory(err);
	}
	if (!fields_parse(&format->fields, head, format->abi) || !split_off_common(format))
		return fail_memory(err);
	unbound_stack(format);
	find_buffers(format);
	return naming_attach(format) ? 0 : fail_memory(err);
}

struct format *format_parse(const char *system, struct bytes text, struct abi abi,
			    struct error *err)
{
	struct format *format = calloc(1, sizeof(*format));

	if (!format) {
		fail_memory(err);
		return NULL;
	}
	format->abi = abi;
	format->system = strdup(system);
	format->text = strndup(text.data, text.size);
	if (!format->system || !format->text)
		fail_memory(err);
	else if (!parse_text(format, err))
		return format;
	format_free(format);
	return NULL;
}

void format_free(struct format *format)
{
	if (!format)
		return;
	fields_free(&format->common);
	fields_free(&format->fields);
	free(format->naming);
	free(format->system);
	free(format->name);
	free(format->full_name);
	free(format->text);
	free(format);
}

const struct field *format_field(const struct format *format, const char *name)
{
	if (!format)
		return NULL;
	const struct field *own = fields_find(&format->fields, name);

	return own ? own : fields_find(&format->common, name);
}

size_t format_stack_depth(const struct format *format, const struct record *record)
{
	const struct field *caller = format_field(format, "caller");
	const struct field *size = format_field(format, "size");

	if (!caller)
		return 0;
	struct bytes frames = field_bytes(caller, record);
	uint64_t limit = size ? field_number(size, record) : UINT64_MAX;
	size_t depth = 0;

	for (; depth < limit; depth++) {
		uint64_t frame = field_element(caller, frames, depth);

		if (!frame || sign_extend(frame, caller->element_size) == -1)
			break;
	}
	return depth;
}
