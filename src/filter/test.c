#include "filter/test.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/suggest.h"

struct binder {
	const struct clause *clause;
	const struct test *test;
	const struct format *format;
	struct meta *meta;
	struct error *err;
};

static enum subject pseudo_field(const char *name)
{
	if (!strcmp(name, "CPU") || !strcmp(name, "cpu") || !strcmp(name, "common_cpu"))
		return SUBJECT_CPU;
	if (!strcmp(name, "COMM") || !strcmp(name, "comm") || !strcmp(name, "common_comm"))
		return SUBJECT_COMM;
	return SUBJECT_ABSENT;
}

bool test_applies(const struct test *test, const struct format *format)
{
	return format_field(format, test->field) || pseudo_field(test->field) != SUBJECT_ABSENT;
}

static int mismatch(const struct binder *binder, const char *at, const char *problem)
{
	fail_usage(binder->err, "in the filter, %s of %s %s", binder->test->field,
		   binder->format->full_name, problem);
	return clause_point_at(binder->clause, at, binder->err);
}

/* Decimal, 0x hex or 0 octal, as in the kernel. */
static bool parse_integer(const char *text, uint64_t *magnitude, bool *is_negative)
{
	char *end;

	*is_negative = *text == '-';
	text += *is_negative;
	errno = 0;
	*magnitude = strtoull(text, &end, 0);
	return isdigit((uint8_t)*text) && !*end && !errno;
}

static uint64_t all_bits(size_t size)
{
	return UINT64_MAX >> (64 - 8 * size);
}

static int bind_number(const struct binder *binder, size_t size, struct bound_test *bound)
{
	const struct test *test = binder->test;
	uint64_t magnitude;
	bool is_negative;

	if (test->comparison == COMPARE_GLOB || test->comparison == COMPARE_REGEX)
		return mismatch(binder, test->operator_at,
				"is a number, so it takes == != < <= > >= or &");
	if (test->is_quoted || !parse_integer(test->value, &magnitude, &is_negative))
		return mismatch(binder, test->value_at, "needs a number, such as 12, -1 or 0xff");
	if (is_negative && magnitude > (uint64_t)INT64_MAX + 1)
		return mismatch(binder, test->value_at, "needs a number of at most 64 bits");
	bound->number = is_negative ? -magnitude : magnitude;
	if (test->comparison == COMPARE_BITS) {
		bound->number &= all_bits(size);
	} else if (magnitude <= (is_negative ? all_bits(size) / 2 + 1 : all_bits(size))) {
		/* As in the kernel, it takes the field's type: 0xffffffff is an int's -1. */
		bound->number &= all_bits(size);
		if (bound->is_signed)
			bound->number = sign_extend(bound->number, size);
	} else {
		/* The kernel would cut it, and so make a byte equal to 256. */
		bound->number = is_negative ? bound->number : MIN(magnitude, (uint64_t)INT64_MAX);
		bound->is_signed = true;
	}
	return 0;
}

static int bind_string(const struct binder *binder)
{
	enum comparison comparison = binder->test->comparison;

	if (comparison == COMPARE_EQUAL || comparison == COMPARE_GLOB ||
	    comparison == COMPARE_REGEX)
		return 0;
	return mismatch(binder, binder->test->operator_at,
			"is a string, so it takes == != ~ =~ or !~");
}

/* The function is given by its name, by any address within it, or by a pattern. */
static int find_function(const struct binder *binder, struct bound_test *bound)
{
	struct symtab *kernel = &binder->meta->kernel;
	const struct test *test = binder->test;
	struct suggest suggest = {.wanted = test->value};
	uint64_t address = 0;
	bool is_negative;

	if (test->comparison != COMPARE_EQUAL)
		return 0;
	if (!parse_integer(test->value, &address, &is_negative))
		address = 0;
	symtab_settle(kernel);
	array_each (symbol, &kernel->symbols) {
		if (symbol->is_code && *symbol->name &&
		    (address ? address - symbol->start < symbol->size
			     : !strcmp(symbol->name, test->value))) {
			bound->function = symbol->name;
			return 0;
		}
	}
	array_each (symbol, &kernel->symbols)
		if (symbol->is_code && *symbol->name)
			suggest_offer(&suggest, symbol->name);
	fail_usage(binder->err, "the trace knows no kernel function %s", test->value);
	clause_point_at(binder->clause, test->value_at, binder->err);
	return suggest_hint(&suggest, binder->err);
}

static int bind_function(const struct binder *binder, struct bound_test *bound)
{
	const struct field *field = bound->field;

	if (!field || field->shape != FIELD_NUMBER || field->size != binder->format->abi.long_size)
		return mismatch(binder, binder->test->field_at,
				"is not an address, so it has no .function");
	bound->subject = SUBJECT_FUNCTION;
	return bind_string(binder) ? -1 : find_function(binder, bound);
}

/* A `char *` may be compared as an address or as the string that it points to. */
static bool means_kernel_string(const struct field *field, const struct test *test)
{
	uint64_t magnitude;
	bool is_negative;

	return field->is_pointer && ends_with(field->type, "char *") &&
	       (test->is_quoted || !parse_integer(test->value, &magnitude, &is_negative));
}

static enum subject subject_of(const struct field *field, const struct test *test)
{
	if (!field)
		return pseudo_field(test->field);
	if (field->shape != FIELD_NUMBER)
		return SUBJECT_STRING;
	return means_kernel_string(field, test) ? SUBJECT_KERNEL_STRING : SUBJECT_NUMBER;
}

int test_bind(const struct clause *clause, const struct test *test, const struct format *format,
	      struct meta *meta, struct bound_test *bound, struct error *err)
{
	const struct binder binder = {clause, test, format, meta, err};
	const struct field *field = format_field(format, test->field);

	*bound = (struct bound_test){subject_of(field, test), field};
	if (bound->subject == SUBJECT_ABSENT)
		return 0;
	if (test->by_function)
		return bind_function(&binder, bound);
	if (field && field->shape == FIELD_ARRAY && !strstr(field->type, "char"))
		return mismatch(&binder, test->field_at, "is an array, which cannot be compared");
	if (bound->subject != SUBJECT_NUMBER && bound->subject != SUBJECT_CPU)
		return bind_string(&binder);
	bound->is_signed = !field || field->is_signed;
	return bind_number(&binder, field ? field->size : sizeof(int32_t), bound);
}

static bool number_holds(const struct test *test, const struct bound_test *bound, uint64_t value)
{
	int order = bound->is_signed ? COMPARE((int64_t)value, (int64_t)bound->number)
				     : COMPARE(value, bound->number);

	switch (test->comparison) {
	case COMPARE_LESS:
		return order < 0;
	case COMPARE_GREATER:
		return order > 0;
	case COMPARE_BITS:
		return value & bound->number;
	default:
		return !order;
	}
}

static bool pattern_holds(const struct test *test, const char *text)
{
	if (test->regex)
		return !regexec(test->regex, text, 0, NULL, 0);
	/* The kernel takes a leading ! as "does not match". */
	bool inverted = *test->value == '!';

	return !fnmatch(test->value + inverted, text, 0) != inverted;
}

static bool string_holds(const struct test *test, const char *wanted, struct bytes text)
{
	char room[256];

	if (test->comparison == COMPARE_EQUAL)
		return bytes_equal(text, wanted);
	if (text.size < sizeof(room)) {
		memcpy(room, text.data, text.size);
		room[text.size] = '\0';
		return pattern_holds(test, room);
	}
	AUTO(free) char *copy = strndup(text.data, text.size);

	return copy && pattern_holds(test, copy);
}

bool test_holds(const struct test *test, const struct bound_test *bound,
		const struct candidate *candidate)
{
	const struct record *record = candidate->record;
	const struct symbol *symbol;
	const char *text;
	bool holds;

	if (bound->field && bound->subject != SUBJECT_STRING && !field_fits(bound->field, record))
		return false;
	switch (bound->subject) {
	case SUBJECT_NUMBER:
		holds = number_holds(test, bound, field_number(bound->field, record));
		break;
	case SUBJECT_CPU:
		holds = number_holds(test, bound, candidate->cpu);
		break;
	case SUBJECT_STRING:
		holds = string_holds(test, test->value, field_string(bound->field, record));
		break;
	case SUBJECT_COMM:
		holds = string_holds(test, test->value, bytes_of(candidate->comm ?: ""));
		break;
	case SUBJECT_KERNEL_STRING:
		text = map_get(&candidate->meta->printk, field_number(bound->field, record));
		holds = text && string_holds(test, test->value, bytes_of(text));
		break;
	case SUBJECT_FUNCTION:
		symbol = symtab_find_code(&candidate->meta->kernel,
					  field_number(bound->field, record), record->ts);
		holds = symbol && string_holds(test, bound->function, bytes_of(symbol->name));
		break;
	default:
		return false;
	}
	return holds != test->negated;
}
