#include "views/call_text.h"

/* A probe's type shows only in its print format: " name=0x%Lx" for one that is shown in hex. */
static bool is_shown_in_hex(const struct format *format, const struct field *field)
{
	size_t length = strlen(field->name);

	for (const char *at = format->print;
	     *field->name && (at = strstr(at + !!*at, field->name));)
		if (at[-1] == ' ' && starts_with(at + length, "=0x"))
			return true;
	return false;
}

/* The kernel does not know the types of a graph call's values. Small ones are likely numbers. */
static void add_untyped(struct buffer *out, uint64_t value, size_t size)
{
	int64_t number = sign_extend(value, value >> 32 ? size : 4);

	if (number > -4096 && number < 1 << 20) {
		buffer_add_signed(out, number);
	} else {
		buffer_add_text(out, "0x");
		buffer_add_hex(out, value, 0, '0');
	}
}

static void add_value(struct buffer *out, const struct ktr_event *event, const struct field *field)
{
	struct bytes bytes = field_bytes(field, &event->item.record);

	if (field->shape == FIELD_STRING) {
		/* An empty string still has its NUL; one that could not be read has nothing. */
		buffer_add_text(out, bytes.size ? "\"" : "(fault)");
		buffer_add(out, bytes.data, strnlen(bytes.data, bytes.size));
		buffer_add_text(out, bytes.size ? "\"" : "");
		return;
	}
	bool in_hex = is_shown_in_hex(event->item.format, field);

	buffer_add_text(out, field->shape == FIELD_ARRAY ? "{" : "");
	for (size_t i = 0; i < bytes.size / field->element_size; i++) {
		uint64_t value = field_element(field, bytes, i);

		buffer_add_text(out, i ? "," : "");
		if (field->is_signed)
			buffer_add_signed(out, (int64_t)value);
		else
			buffer_printf(out, in_hex ? "0x%llx" : "%llu", (unsigned long long)value);
	}
	buffer_add_text(out, field->shape == FIELD_ARRAY ? "}" : "");
}

static bool is_graph(const struct ktr_event *event)
{
	return !strcmp(event->item.format->system, "ftrace");
}

void describe_arguments(const struct ktr_event *entry, struct buffer *out)
{
	const struct format *format = entry->item.format;
	const char *separator = "";

	if (is_graph(entry)) {
		const struct field *field = format_field(format, "args");
		struct bytes bytes = field_bytes(field, &entry->item.record);
		struct bytes text = field_string(format_field(format, FIELD_ARGUMENT_TEXT),
						 &entry->item.record);

		buffer_add(out, text.data, text.size);
		for (size_t i = 0; field && i < bytes.size / field->element_size; i++) {
			buffer_add_text(out, i ? ", " : "");
			add_untyped(out, field_element(field, bytes, i), field->element_size);
		}
		return;
	}
	array_each (field, &format->fields) {
		if (starts_with(field->name, "__probe_") || starts_with(field->name, "__ktr_"))
			continue;
		buffer_printf(out, "%s%s=", separator, field->name);
		add_value(out, entry, field);
		separator = ", ";
	}
}

void describe_result(const struct ktr_event *exit, struct buffer *out)
{
	const struct field *field =
		format_field(exit->item.format, is_graph(exit) ? "retval" : PROBE_FIELD_RESULT);

	if (!field || !field_fits(field, &exit->item.record))
		return;
	if (is_graph(exit))
		add_untyped(out, number_in(exit, field), field->size);
	else
		add_value(out, exit, field);
}
