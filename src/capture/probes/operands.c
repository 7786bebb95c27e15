#include "capture/probes/operands.h"

#include <ctype.h>

#include "capture/probes/fetch.h"

#define OPERAND_VARIABLE "$arg"

/* Of "arg2", 2. Of any other name, 0. */
static size_t operand_number(const char *name)
{
	char *end = NULL;
	size_t number = starts_with(name, "arg") && isdigit((uint8_t)name[3])
				? strtoul(name + 3, &end, 10)
				: 0;

	return end && !*end ? number : 0;
}

/* Counts from 1. NULL, which is noted, if the kernel cannot fetch it. */
static const struct value *find_operand(struct field_sources *sources, size_t number)
{
	const struct value *operand = &sources->operands->items[number - 1];

	if (operand->kind && place_is_known(operand->place))
		return operand;
	sources->lacks_operands |= 1U << (number - 1);
	return NULL;
}

static int check_operand(const struct field_sources *sources, size_t number, struct error *err)
{
	size_t count = sources->operands->count;

	if (number && number <= count)
		return 0;
	return fail(err, "'%s' asks for arg%zu of a probe that has %zu argument%s",
		    sources->spec->text, number, count, plural(count));
}

int operands_add_listed(struct buffer *fields, struct field_sources *sources, struct error *err)
{
	for (size_t i = 0, last = 0; i < sources->spec->argument_count; i++) {
		const struct spec_argument *argument = &sources->spec->arguments[i];
		size_t first = operand_number(argument->name) ?: last + 1;

		last = first + fetch_is_counted(sources, argument->type);
		if (check_operand(sources, first, err) || check_operand(sources, last, err))
			return -1;
		if (!strcmp(argument->name, "_"))
			continue;
		const struct value *start = find_operand(sources, first);
		const struct value *end = find_operand(sources, last);

		if (start && end)
			fetch_add_listed(fields, sources, argument,
					 (struct value){NULL, end->kind, end->size, start->place,
							end->place});
	}
	return 0;
}

int operands_add_fetch(struct buffer *fields, struct field_sources *sources, const char *fetch,
		       struct error *err)
{
	const char *variable = sources->operands ? strstr(fetch, OPERAND_VARIABLE) : NULL;
	char *rest;

	if (!variable) {
		buffer_printf(fields, " %s", fetch);
		return 0;
	}
	size_t number = strtoul(variable + strlen(OPERAND_VARIABLE), &rest, 10);

	if (check_operand(sources, number, err))
		return -1;
	const struct value *operand = find_operand(sources, number);

	if (operand) {
		buffer_printf(fields, " %.*s", (int)(variable - fetch), fetch);
		fetch_add_place(fields, operand->place);
		buffer_add_text(fields, rest);
	}
	return 0;
}

void operands_add_all(struct buffer *fields, struct field_sources *sources)
{
	for (size_t number = 1; number <= sources->operands->count; number++) {
		const struct value *operand = find_operand(sources, number);

		if (operand) {
			fetch_add_name(fields, TEXT("arg%zu", number));
			fetch_add_value(fields, sources, operand);
		}
	}
}
