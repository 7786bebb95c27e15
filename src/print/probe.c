/* kprobe and uprobe events. Their print formats are right for the arguments, but not the place. */
#include "print/pointer.h"
#include "print/style.h"

enum {
	PLACE,  /* the probed address; for a return, the function */
	CALLER, /* NULL unless it is a return */
};

static void print_place(const struct style *style, struct scope *scope, struct buffer *out)
{
	const struct probe_note *note = map_get(&scope->meta->probes, style->format->id);
	uint64_t place = field_number(style->fields[PLACE], scope->record);
	bool is_user = note && note->is_user, is_return = style->fields[CALLER];

	buffer_add_char(out, '(');
	if (is_return) {
		uint64_t caller = field_number(style->fields[CALLER], scope->record);

		if (is_user || !print_function(scope, caller, SYMBOL_OFFSET | SYMBOL_MODULE, out)) {
			buffer_add_text(out, "0x");
			buffer_add_hex(out, caller, 0, '0');
		}
		buffer_add_text(out, " <- ");
	}
	if (!is_user &&
	    print_function(scope, place, is_return ? 0 : SYMBOL_OFFSET | SYMBOL_MODULE, out))
		return;
	if (note && *note->function) {
		buffer_add_text(out, note->function);
	} else {
		buffer_add_text(out, "0x");
		buffer_add_hex(out, place, 0, '0');
	}
}

static const struct field *field_of(const struct step *step)
{
	return step->value ? step->value->field : NULL;
}

static bool is_hidden(const struct step *step)
{
	return field_of(step) && starts_with(field_of(step)->name, "__ktr_");
}

/* A string that the kernel could not read has no bytes, not even a NUL. */
static bool is_fault(const struct step *step, const struct scope *scope)
{
	const struct field *field = field_of(step);

	return field && field->place == FIELD_DATA_LOC && !field_bytes(field, scope->record).size &&
	       step->literal.size && step->literal.data[step->literal.size - 1] == '"';
}

static const char *print_probe(const struct style *style, struct scope *scope, struct buffer *out)
{
	size_t first = style->fields[CALLER] ? 2 : 1, limit = out->size + MAX_TEXT;
	bool after_fault = false;

	print_place(style, scope, out);
	for (size_t i = first; i < style->compiled.steps.count && out->size < limit; i++) {
		const struct step *step = &style->compiled.steps.items[i];
		struct bytes literal = step->literal;

		/* A literal closes the previous argument, then opens this one after a space. */
		if (after_fault && literal.size)
			literal = (struct bytes){literal.data + 1, literal.size - 1};
		after_fault = is_fault(step, scope);
		if (is_hidden(step)) {
			const char *space = memrchr(literal.data, ' ', literal.size);

			buffer_add(out, literal.data, space ? (size_t)(space - literal.data) : 0);
		} else if (after_fault) {
			buffer_add(out, literal.data, literal.size - !!literal.size);
			buffer_add_text(out, "(fault)");
		} else {
			buffer_add(out, literal.data, literal.size);
			step_print_value(step, scope, out);
		}
	}
	return style->format->name;
}

bool style_for_probe(struct style *style)
{
	const struct format *format = style->format;

	if (starts_with(format->print, "\"(%lx <- %lx)")) {
		style->fields[PLACE] = format_field(format, "__probe_func");
		style->fields[CALLER] = format_field(format, "__probe_ret_ip");
	} else if (starts_with(format->print, "\"(%lx)")) {
		style->fields[PLACE] = format_field(format, "__probe_ip");
		style->fields[CALLER] = NULL;
	} else {
		return false;
	}
	if (style->fields[PLACE])
		style->print = print_probe;
	return style->fields[PLACE];
}
