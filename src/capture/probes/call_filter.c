#include "capture/probes/call_filter.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#define MOST_TESTS 64
#define LONGEST_KERNEL_STRING 200
#define LONGEST_KERNEL_FILTER 2000

int call_filter_parse(struct clause *clause, const char *text, struct error *err)
{
	if (clause_parse(clause, text, err))
		return -1;
	if (clause->events.count)
		return fail_usage(
			err,
			"'%s' is not a filter for a probe\n"
			"Test its arguments or its result, as in 'size > 100 && ret < 0'.",
			text);
	if (clause->tests.count > MOST_TESTS)
		return fail_usage(err, "a probe's filter has at most %d comparisons", MOST_TESTS);
	return 0;
}

bool call_filter_tests_comm(const struct clause *clause)
{
	array_each (test, &clause->tests)
		if (!strcasecmp((*test)->field, "comm") || !strcmp((*test)->field, "common_comm"))
			return true;
	return false;
}

int call_filter_bind(struct call_filter *filter, const struct clause *clause,
		     const struct format *format, struct meta *meta, struct error *err)
{
	*filter = (struct call_filter){clause, calloc(clause->tests.count, sizeof(*filter->bound)),
				       meta, format_field(format, PROBE_FIELD_COMM)};
	if (!filter->bound)
		return fail_memory(err);
	array_each (test, &clause->tests)
		if (test_bind(clause, *test, format, meta, &filter->bound[(*test)->index], err))
			return -1;
	return 0;
}

static enum truth truth_of(const struct term *term, struct findings findings)
{
	if (term->kind == TERM_TEST) {
		uint64_t bit = 1ULL << term->test->index;

		return !(findings.known & bit) ? TRUTH_UNKNOWN
		       : findings.holds & bit  ? TRUTH_YES
					       : TRUTH_NO;
	}
	enum truth decisive = term->kind == TERM_ALL ? TRUTH_NO : TRUTH_YES;
	bool is_open = false;

	for (const struct term *operand = term->first; operand; operand = operand->next) {
		enum truth truth = truth_of(operand, findings);

		if (truth == decisive)
			return term->kind == TERM_ANY ? TRUTH_YES : TRUTH_NO;
		is_open |= truth == TRUTH_UNKNOWN;
	}
	return is_open ? TRUTH_UNKNOWN : term->kind == TERM_ANY ? TRUTH_NO : TRUTH_YES;
}

enum truth call_filter_judge(const struct call_filter *filter, const struct record *record,
			     uint32_t cpu, struct findings *findings)
{
	char comm[COMM_SIZE];

	if (!filter->clause)
		return TRUTH_YES;
	bytes_copy(comm, sizeof(comm), field_string(filter->comm, record));
	array_each (test, &filter->clause->tests) {
		const struct bound_test *bound = &filter->bound[(*test)->index];
		uint64_t bit = 1ULL << (*test)->index;

		if (findings->known & bit || bound->subject == SUBJECT_ABSENT ||
		    (bound->subject == SUBJECT_COMM && !filter->comm))
			continue;
		findings->known |= bit;
		if (test_holds(*test, bound, &(struct candidate){filter->meta, record, cpu, comm}))
			findings->holds |= bit;
	}
	return truth_of(filter->clause->root, *findings);
}

/* The kernel would cut a number to the size of its field. */
static bool add_number(const struct test *test, const struct bound_test *bound, struct buffer *out)
{
	const struct field *field = bound->field;
	uint64_t low = bound->number & UINT64_MAX >> (64 - 8 * field->size);
	uint64_t number = field->is_signed ? (uint64_t)sign_extend(low, field->size) : low;

	if (field->is_signed)
		buffer_add_signed(out, (int64_t)number);
	else
		buffer_add_decimal(out, number, 0, ' ');
	return test->comparison == COMPARE_BITS ||
	       (number == bound->number && bound->is_signed == field->is_signed);
}

/* To the kernel, a counted string is an array, and a glob that starts with a digit is no glob. */
static bool add_string(const struct test *test, const struct bound_test *bound, struct buffer *out)
{
	const char *value = test->value;

	buffer_printf(out, "\"%s\"", value);
	return bound->field->place == FIELD_DATA_LOC && *value &&
	       strlen(value) <= LONGEST_KERNEL_STRING && !strpbrk(value, "\"[\\!\n") &&
	       (test->comparison == COMPARE_EQUAL || !isdigit((uint8_t)*value));
}

static bool add_test(const struct test *test, const struct bound_test *bound, struct buffer *out)
{
	static const char *const marks[] = {[COMPARE_EQUAL] = "==",
					    [COMPARE_LESS] = "<",
					    [COMPARE_GREATER] = ">",
					    [COMPARE_BITS] = "&",
					    [COMPARE_GLOB] = "~"};
	bool is_number = bound->subject == SUBJECT_NUMBER;

	if (test->comparison == COMPARE_REGEX || (!is_number && bound->subject != SUBJECT_STRING))
		return false;
	buffer_printf(out, "%s %s ", test->field, marks[test->comparison]);
	return (is_number ? add_number : add_string)(test, bound, out);
}

static bool add_term(const struct call_filter *filter, const struct term *term, struct buffer *out)
{
	bool is_test = term->kind == TERM_TEST, ok = true;

	buffer_add_text(out, (is_test ? term->test->negated : term->kind == TERM_NOT) ? "!(" : "(");
	if (is_test)
		ok = add_test(term->test, &filter->bound[term->test->index], out);
	for (const struct term *operand = term->first; ok && operand; operand = operand->next) {
		ok = add_term(filter, operand, out);
		buffer_add_text(out, !operand->next           ? ""
				     : term->kind == TERM_ANY ? " || "
							      : " && ");
	}
	buffer_add_char(out, ')');
	return ok;
}

bool call_filter_for_kernel(const struct call_filter *filter, struct buffer *out)
{
	return filter->clause && add_term(filter, filter->clause->root, out) && !out->failed &&
	       out->size <= LONGEST_KERNEL_FILTER;
}

void call_filter_free(struct call_filter *filter)
{
	free(filter->bound);
	*filter = (struct call_filter){0};
}
