/* Events whose text comes from libtraceevent's plugins, in whole or in part. */
#include "print/style.h"

/* A print format of only the arguments that call functions. */
static void write_calls(const struct print_template *compiled, struct buffer *out)
{
	CLEANUP(buffer_free) struct buffer arguments = {0};

	array_each (step, &compiled->steps) {
		if (!step->argument.size)
			continue;
		buffer_printf(out, "%s%.*s" CALL_SEPARATOR, out->size ? "" : "\"",
			      (int)step->specifier.size, step->specifier.data);
		buffer_printf(&arguments, ",%.*s", (int)step->argument.size, step->argument.data);
	}
	if (out->size)
		buffer_printf(out, "\"%s", buffer_text(&arguments));
}

/* Each call's value is the library's, and all else is ktr's. */
static bool print_with_values(const struct style *style, struct bytes values, struct scope *scope,
			      struct buffer *out)
{
	size_t limit = out->size + MAX_TEXT;

	array_each (step, &style->compiled.steps) {
		if (out->size > limit)
			return true;
		buffer_add(out, step->literal.data, step->literal.size);
		if (!step->argument.size) {
			step_print_value(step, scope, out);
			continue;
		}
		const char *end =
			memmem(values.data, values.size, CALL_SEPARATOR, strlen(CALL_SEPARATOR));

		if (!end)
			return false;
		size_t start = out->size;

		buffer_add(out, values.data, end - values.data);
		if (step->conversion.letter == 's') /* the library pads no function's text */
			conversion_fit_text(&step->conversion, start, out);
		end += strlen(CALL_SEPARATOR);
		values = (struct bytes){end, values.data + values.size - end};
	}
	return !values.size;
}

static const char *print_plugged(const struct style *style, struct scope *scope, struct buffer *out)
{
	size_t start = out->size;
	struct bytes text;
	enum traceevent_result result =
		traceevent_print(style->plugins, style->format, scope->record, scope->cpu, &text);

	if (result == TEXT_FAILED)
		return style->print_alone(style, scope, out);
	if (style->plugins_use == USE_CALLS) {
		if (print_with_values(style, text, scope, out))
			return style->format->name;
		out->size = start;
		return style->print_alone(style, scope, out);
	}
	buffer_add(out, text.data, text.size);
	return result == TEXT_PREFIX ? style->print_alone(style, scope, out) : style->format->name;
}

void style_offer_to_plugins(struct style *style, struct traceevent *plugins, bool is_usable)
{
	CLEANUP(buffer_free) struct buffer calls = {0};

	if (is_usable)
		write_calls(&style->compiled, &calls);
	style->plugins_use = traceevent_offer(plugins, style->format, buffer_bytes(&calls),
					      !is_usable || style->compiled.has_gaps);
	if (!style->plugins_use)
		return;
	style->plugins = plugins;
	style->print_alone = style->print;
	style->print = print_plugged;
}
