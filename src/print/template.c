#include "print/template.h"

#include "base/digits.h"
#include "event/naming.h"
#include "print/parser.h"
#include "print/pointer.h"

#define LONGEST_PRINT_FORMAT (128 << 10)
#define MAX_STEPS 1024
#define ROOM_FOR_VALUE 32 /* for any integer, a task name, or ARENA_SLACK */

static enum step_path path_for(const struct step *step)
{
	const struct conversion *c = &step->conversion;

	if (!c->letter)
		return PATH_LITERAL;
	enum node_kind kind = step->value->kind;

	if (c->width >= 0 || c->precision >= 0 || step->width || step->precision || c->plus ||
	    c->space || c->alternate)
		return PATH_GENERAL;
	if (c->letter == 's')
		return kind == NODE_MEMORY ? PATH_FIELD_STRING : PATH_STRING;
	if (kind == NODE_FIELD && (c->is_signed || c->letter == 'u'))
		return PATH_FIELD_DECIMAL;
	return kind == NODE_FIELD && c->letter == 'x' ? PATH_FIELD_HEX : PATH_GENERAL;
}

static bool bind_argument(struct parser *parser, bool wanted, const struct node **node)
{
	if (!wanted)
		return true;
	if (!parser_accept(parser, ","))
		return false;
	*node = parse_argument(parser);
	return true;
}

/* Without one value to show, the raw fields say more. */
static bool shows_something(const struct print_template *compiled)
{
	bool has_values = false;

	array_each (step, &compiled->steps) {
		if (step->value && step->value->kind != NODE_UNKNOWN)
			return true;
		has_values |= step->value != NULL;
	}
	return !has_values;
}

/* From after the comma at `first` to the next argument's comma. */
static struct bytes source_between(const struct parser *parser, const struct token *first)
{
	const char *start = first->text.data + 1;
	size_t size = parser->at->kind == TOKEN_END ? strlen(start)
						    : (size_t)(parser->at->text.data - start);

	while (size && start[size - 1] == '\n')
		size--;
	return (struct bytes){start, size};
}

/* libtraceevent would take any name for 0, so it is offered no argument that has one. */
static bool bind_value(struct print_template *compiled, struct parser *parser, struct step *step,
		       const char *specifier_end)
{
	const struct token *comma = parser->at;
	const char *specifier = step->literal.data + step->literal.size;

	if (!step->conversion.letter)
		return true;
	if (!bind_argument(parser, true, &step->value))
		return false;
	compiled->has_gaps |= parser->has_call || step->value->kind == NODE_UNKNOWN;
	if (parser->has_call && !parser->has_name && step->value->kind != NODE_UNKNOWN &&
	    !step->width && !step->precision) {
		step->specifier = (struct bytes){specifier, specifier_end - specifier};
		step->argument = source_between(parser, comma);
	}
	return true;
}

static bool compile_steps(struct print_template *compiled, struct parser *parser)
{
	const struct node *string = parse_argument(parser);

	if (string->kind != NODE_STRING)
		return false;
	for (struct bytes rest = string->text; rest.size;) {
		struct step step = {0};
		const struct conversion *conversion = &step.conversion;

		if (!conversion_next(&rest, compiled->pool.abi, &step.literal, &step.conversion) ||
		    !bind_argument(parser, conversion->width_is_argument, &step.width) ||
		    !bind_argument(parser, conversion->precision_is_argument, &step.precision) ||
		    !bind_value(compiled, parser, &step, rest.data))
			return false;
		step.path = path_for(&step);
		if (compiled->steps.count == MAX_STEPS || !array_add(&compiled->steps, step))
			return false;
	}
	return shows_something(compiled);
}

bool template_compile(struct print_template *compiled, const struct format *format,
		      struct constants *constants)
{
	struct tokens tokens = {0};
	bool usable = false;

	compiled->pool.abi = format->abi;
	if (strlen(format->print) <= LONGEST_PRINT_FORMAT && tokens_scan(&tokens, format->print)) {
		struct parser parser = {&compiled->pool, format, tokens.items, constants};

		usable = compile_steps(compiled, &parser);
		compiled->uses_time = parser.uses_time;
	}
	array_free(&tokens);
	return usable;
}

void template_free(struct print_template *compiled)
{
	node_pool_free(&compiled->pool);
	array_free(&compiled->steps);
}

static void print_general(const struct step *step, struct scope *scope, struct buffer *out)
{
	struct conversion conversion = step->conversion;
	const struct node *value = step->value;
	size_t start = out->size;

	if (step->width)
		conversion_set_width(&conversion, (int)node_number(step->width, scope));
	if (step->precision)
		conversion_set_precision(&conversion, (int)node_number(step->precision, scope));

	if (value->kind == NODE_CALL) {
		node_print(value, scope, out);
	} else if (conversion.letter == 's') {
		node_print(value, scope, out);
		conversion_fit_text(&conversion, start, out);
	} else if (conversion.letter != 'p') {
		conversion_print_integer(&conversion, node_number(value, scope), out);
	} else if (!pointer_is_followed(&conversion)) {
		print_pointer(&conversion, scope, node_number(value, scope), out);
	} else if (!print_pointee(&conversion, node_bytes(value, scope), scope->abi, out)) {
		scope->unknown = true;
	}
}

void step_print_value(const struct step *step, struct scope *scope, struct buffer *out)
{
	size_t start = out->size;

	if (step->path == PATH_STRING)
		node_print(step->value, scope, out);
	else if (step->path != PATH_LITERAL)
		print_general(step, scope, out);
	if (unlikely(scope->unknown)) {
		scope->unknown = false;
		out->size = start;
		buffer_add_char(out, '?');
	}
}

/* Whole chunks need no call. The pool, and the room reserved for a step, allow for the excess. */
static inline char *write_literal(char *at, struct bytes literal)
{
	for (size_t done = 0; done < literal.size; done += ARENA_SLACK)
		memcpy(at + done, literal.data + done, ARENA_SLACK);
	return at + literal.size;
}

/* Writes the value if it is a short one that has a short cut. Otherwise NULL. */
static inline char *write_field(char *at, const struct step *step, const struct record *record)
{
	if (step->path < PATH_FIELD_STRING)
		return step->path == PATH_LITERAL ? at : NULL;
	const struct field *field = step->value->field;
	const struct conversion *conversion = &step->conversion;

	if (unlikely(!field_fits(field, record)))
		return NULL;
	if (step->path == PATH_FIELD_STRING) {
		if (field->place != FIELD_FIXED || field->size != TASK_NAME_SIZE)
			return NULL;
		memcpy(at, record->data + field->offset, TASK_NAME_SIZE);
		return at + strnlen(record->data + field->offset, TASK_NAME_SIZE);
	}
	uint64_t value =
		narrow(field_number(field, record), conversion->size, conversion->is_signed);

	if (step->path == PATH_FIELD_HEX)
		return write_hex(at, value);
	if (conversion->is_signed && (int64_t)value < 0) {
		*at++ = '-';
		value = -value;
	}
	return write_decimal(at, value);
}

void template_print(const struct print_template *compiled, struct scope *scope, struct buffer *out)
{
	const struct step *step = compiled->steps.items;
	const struct record record = *scope->record;
	size_t limit = out->size + MAX_TEXT;

	for (size_t left = compiled->steps.count; left && out->size <= limit; left--, step++) {
		char *at = buffer_reserve(out, step->literal.size + ROOM_FOR_VALUE);

		if (unlikely(!at))
			return;
		at = write_literal(at, step->literal);

		char *end = write_field(at, step, &record);

		out->size = (end ? end : at) - out->data;
		if (!end)
			step_print_value(step, scope, out);
	}
}
