#include "print/printer.h"

#include "config.h"
#include "print/pointer.h"
#include "print/style.h"

struct printer {
	struct meta *meta;
	struct constants constants;
	struct traceevent *plugins;
	ARRAY(struct style *) styles; /* by event id; each is made when first needed */
};

struct printer *printer_new(struct meta *meta)
{
	struct printer *printer = calloc(1, sizeof(*printer));

	if (printer)
		*printer = (struct printer){meta, {meta}};
	return printer;
}

void printer_use_plugins(struct printer *printer, struct traceevent *plugins)
{
	printer->plugins = plugins;
}

static void style_free(struct style *style)
{
	if (!style)
		return;
	template_free(&style->compiled);
	frames_free(style->frames);
	free(style);
}

void printer_free(struct printer *printer)
{
	if (!printer)
		return;
	array_each (style, &printer->styles)
		style_free(*style);
	array_free(&printer->styles);
	constants_free(&printer->constants);
	free(printer);
}

static void print_raw_number(const struct field *field, uint64_t value, struct buffer *out)
{
	if (field->is_pointer || (!field->is_signed && !strcmp(field->type, "unsigned long"))) {
		buffer_add_text(out, "0x");
		buffer_add_hex(out, value, 0, '0');
	} else if (field->is_signed) {
		buffer_add_signed(out, (int64_t)value);
	} else {
		buffer_add_decimal(out, value, 0, ' ');
	}
}

static void print_raw_field(const struct field *field, const struct record *record,
			    struct buffer *out)
{
	if (field->shape == FIELD_STRING) {
		struct bytes text = field_string(field, record);

		buffer_add(out, text.data, text.size);
	} else if (field->shape == FIELD_ARRAY) {
		buffer_add_text(out, "ARRAY[");
		print_hex_bytes(field_bytes(field, record), ", ", out);
		buffer_add_char(out, ']');
	} else if (field_fits(field, record)) {
		print_raw_number(field, field_number(field, record), out);
	} else {
		buffer_add_char(out, '?');
	}
}

static void print_raw(const struct format *format, const struct record *record, struct buffer *out)
{
	size_t start = out->size;

	array_each (field, &format->fields) {
		if (out->size - start > MAX_TEXT)
			return;
		if (out->size > start)
			buffer_add_char(out, ' ');
		buffer_add_text(out, field->name);
		buffer_add_char(out, '=');
		print_raw_field(field, record, out);
	}
}

void printer_print_raw(struct printer *printer, const struct format *format,
		       const struct record *record, struct buffer *out)
{
	print_raw(format, record, out);
}

static const char *print_by_fields(const struct style *style, struct scope *scope,
				   struct buffer *out)
{
	print_raw(style->format, scope->record, out);
	return style->format->name;
}

static const char *print_by_template(const struct style *style, struct scope *scope,
				     struct buffer *out)
{
	template_print(&style->compiled, scope, out);
	return style->format->name;
}

static void choose_print(struct printer *printer, struct style *style)
{
	if (style_for_ftrace(style) || style_for_sample(style) ||
	    style_for_syscall(style, &printer->constants))
		return;
	if (!template_compile(&style->compiled, style->format, &printer->constants))
		style->print = print_by_fields;
	else if (!style_for_probe(style) && !style_for_stack(style, printer->meta))
		style->print = print_by_template;
}

/* NULL when out of memory. */
static const struct style *add_style(struct printer *printer, const struct format *format)
{
	struct style **slot = array_at(&printer->styles, format->id);
	struct style *style = slot ? calloc(1, sizeof(*style)) : NULL;

	if (!style)
		return NULL;
	style_free(*slot);
	*slot = style;
	style->format = format;
	choose_print(printer, style);
	if (HAVE_READER && printer->plugins)
		style_offer_to_plugins(style, printer->plugins, style->print != print_by_fields);
	return style;
}

static inline const struct style *style_of(struct printer *printer, const struct format *format)
{
	const struct style *style =
		format->id < printer->styles.count ? printer->styles.items[format->id] : NULL;

	return likely(style && style->format == format) ? style : add_style(printer, format);
}

bool printer_uses_symbols(struct printer *printer, const struct format *format)
{
	const struct style *style = style_of(printer, format);

	if (!style || style->print != print_by_template)
		return !style || style->print != print_by_fields;
	array_each (step, &style->compiled.steps)
		if (step->conversion.letter == 'p' && !pointer_is_followed(&step->conversion))
			return true;
	return style->compiled.uses_time;
}

bool printer_uses_plugins(struct printer *printer, const struct format *format)
{
	const struct style *style = style_of(printer, format);

	return style && style->plugins;
}

const char *printer_print(struct printer *printer, const struct format *format,
			  const struct record *record, uint32_t cpu, struct buffer *out)
{
	const struct style *style = style_of(printer, format);
	struct scope scope = {printer->meta, format->abi, record, cpu};
	size_t start = out->size;

	if (unlikely(!style)) {
		out->failed = true;
		return format->name;
	}
	const char *label = style->print(style, &scope, out);

	out->size = MIN(out->size, start + MAX_TEXT);
	while (out->size > start && out->data[out->size - 1] == '\n')
		out->size--;
	return label;
}
