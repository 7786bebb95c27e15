/* EVENT.FIELD: a number that events carry. */
#include "model/values.h"
#include "hist/triggers.h"

#define HUGE "0x8000000000000000"

static void add_part(struct design *design, const struct format *format, struct family family,
		     const char *value, const char *condition)
{
	struct arena *arena = design->arena;
	const char *filter = design->request->filter;
	struct result result = {value, add_family(design, family, NULL), "0+common_pid",
				"0+common_cpu"};

	for (size_t i = 0; i < design->labels.count; i++)
		if (!(result.labels[i] = label_value(design, &design->labels.items[i], format)))
			design_fail(design,
				    "--by: '%s' is not a field of %s\n"
				    "Group by pid, tgid, comm, cpu, or a field of that event.",
				    design->labels.items[i].name, format->name);
	struct argument_list list = result_arguments(design, &result);

	if (filter && condition)
		filter = arena_format(arena, "(%s) && %s", filter, condition);
	relay(design, format->full_name, filter ?: condition, design->result, &list);
}

/* The kernel's powers of two know no sign, and end at 2^63. */
static void add_field(struct design *design, const struct format *format, const char *field,
		      const char *name)
{
	const struct field *number = format_field(format, field);
	const char *above = TEXT("1+%s", field);

	if (number->is_signed) {
		add_part(design, format, (struct family){name}, above, TEXT("%s >= 0", field));
		add_part(design, format, (struct family){name, .sign = SIGN_NEGATIVE},
			 TEXT("1-%s", field), TEXT("%s < 0", field));
	} else if (number->size == sizeof(uint64_t)) {
		add_part(design, format, (struct family){name}, above, TEXT("%s < " HUGE, field));
		add_part(design, format, (struct family){name, .sign = SIGN_HUGE},
			 as_number(design, field), TEXT("%s >= " HUGE, field));
	} else {
		add_part(design, format, (struct family){name}, above, NULL);
	}
}

void design_field(struct design *design, const struct format *format, const char *field)
{
	design->title = arena_format(design->arena, "Values of %s", field);
	add_field(design, format, field, field);
	add_result_table(design);
}

void design_values(struct design *design, const char *spec)
{
	struct arena *arena = design->arena;
	const char *pattern = arena_intern(arena, values_event(spec));
	const char *field = spec + strlen(pattern) + 1;
	struct formats formats = design_match(design, pattern);

	design->title = arena_format(arena, "Values of %s", spec);
	keys_parse(design, design->request->by, NULL);
	array_each (format, &formats) {
		const struct probe_note *probe = design_probe(design, *format);
		const struct field *number = format_field(*format, field);

		if (number && number->shape == FIELD_NUMBER)
			add_field(design, *format, field,
				  arena_format(arena, "%s.%s",
					       probe ? probe->function : (*format)->name, field));
	}
	if (!design->result)
		design_fail(
			design, "%s has no number '%s'\n%s", pattern, field,
			strchr(field, '[')
				? "The kernel cannot sum up a part of an array."
				: TEXT("'ktr list events %s --fields' shows the fields.", pattern));
	add_result_table(design);
}
