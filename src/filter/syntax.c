#include "filter/syntax.h"

#include <ctype.h>

#include "base/escape.h"

#define MAX_NESTING 100
#define MAX_REGEX_COST 2000
#define SHOWN_AROUND 60 /* bytes of the filter on each side of a mistake */
#define BLANKS " \t\r\n"

struct reader {
	struct clause *clause;
	const char *at;
	int nesting;
	struct error *err;
};

int clause_point_at(const struct clause *clause, const char *at, struct error *err)
{
	const char *start = at - MIN(at - clause->text, SHOWN_AROUND);
	CLEANUP(buffer_free) struct buffer shown = {0};

	escape_for_terminal(&shown, (struct bytes){start, at - start});

	int column = (int)utf8_width(buffer_bytes(&shown));

	escape_for_terminal(&shown, (struct bytes){at, strnlen(at, SHOWN_AROUND)});
	return error_hint(err, "    %s\n    %*s^", buffer_text(&shown), column, "");
}

static void *expected(struct reader *reader, const char *what)
{
	fail_usage(reader->err, "the filter needs %s %s", what,
		   *reader->at ? "here" : "at its end");
	clause_point_at(reader->clause, reader->at, reader->err);
	return NULL;
}

static void *out_of_memory(struct reader *reader)
{
	fail_memory(reader->err);
	return NULL;
}

static void skip_blanks(struct reader *reader)
{
	reader->at += strspn(reader->at, BLANKS);
}

static bool accept_mark(struct reader *reader, const char *mark)
{
	skip_blanks(reader);
	if (!starts_with(reader->at, mark))
		return false;
	reader->at += strlen(mark);
	return true;
}

static char *take_text(struct reader *reader, size_t length)
{
	char *text = strndup(reader->at, length);

	reader->at += length;
	return text ? text : out_of_memory(reader);
}

static bool read_field(struct reader *reader, struct test *test)
{
	size_t length = 0;

	test->field_at = reader->at;
	while (isalnum((uint8_t)reader->at[length]) || reader->at[length] == '_')
		length++;
	if (!length)
		return expected(reader, "the name of a field");
	test->field = take_text(reader, length);
	test->by_function = accept_mark(reader, ".function");
	return test->field;
}

static bool read_operator(struct reader *reader, struct test *test)
{
	static const struct {
		const char *mark;
		enum comparison comparison;
		bool negated;
	} operators[] = {
		{"==", COMPARE_EQUAL},         {"!=", COMPARE_EQUAL, true},
		{"=~", COMPARE_REGEX},         {"!~", COMPARE_REGEX, true},
		{"<=", COMPARE_GREATER, true}, {">=", COMPARE_LESS, true},
		{"<", COMPARE_LESS},           {">", COMPARE_GREATER},
		{"&", COMPARE_BITS},           {"~", COMPARE_GLOB},
	};

	skip_blanks(reader);
	test->operator_at = reader->at;
	for (size_t i = 0; i < COUNT_OF(operators) && !starts_with(reader->at, "&&"); i++) {
		if (accept_mark(reader, operators[i].mark)) {
			test->comparison = operators[i].comparison;
			test->negated = operators[i].negated;
			return true;
		}
	}
	return expected(reader, "one of == != < <= > >= & ~ =~ !~");
}

/* As in the kernel, a quoted string has no escapes. */
static bool read_value(struct reader *reader, struct test *test)
{
	skip_blanks(reader);
	test->value_at = reader->at;
	test->is_quoted = *reader->at == '"' || *reader->at == '\'';
	if (!test->is_quoted) {
		size_t length = strcspn(reader->at, BLANKS "()&|\"'=<>");

		test->value = length ? take_text(reader, length) : expected(reader, "a value");
		return test->value;
	}
	const char *end = strchr(reader->at + 1, *reader->at);

	if (!end)
		return expected(reader, "a closing quote for the string that begins");
	reader->at++;
	test->value = take_text(reader, end - reader->at);
	reader->at++;
	return test->value;
}

/* libc copies what is repeated, so that nested counts take memory without end. */
static bool regex_is_modest(const char *pattern)
{
	uint64_t cost = strlen(pattern);

	for (const char *at = pattern; *at && cost <= MAX_REGEX_COST; at++) {
		if (*at == '{' || *at == ',')
			cost *= MAX(MIN(strtoull(at + 1, NULL, 10), MAX_REGEX_COST), 1);
		else if (*at == '+' && at > pattern && strchr(")+*?}", at[-1]))
			cost *= 2;
	}
	return cost <= MAX_REGEX_COST;
}

static bool compile_regex(struct reader *reader, struct test *test)
{
	AUTO(free) regex_t *regex = malloc(sizeof(*regex));
	char reason[128] = "Too long, or repeats too much";

	if (!regex)
		return out_of_memory(reader);
	if (regex_is_modest(test->value)) {
		/* trace-cmd's ignore case too. */
		int code = regcomp(regex, test->value, REG_EXTENDED | REG_ICASE | REG_NOSUB);

		if (!code) {
			test->regex = take(regex);
			return true;
		}
		regerror(code, regex, reason, sizeof(reason));
	}
	fail_usage(reader->err, "the filter has a bad regular expression: %s", reason);
	clause_point_at(reader->clause, test->value_at, reader->err);
	return false;
}

static struct term *add_term(struct reader *reader, struct term term)
{
	struct term *copy = malloc(sizeof(*copy));

	if (!copy || !array_add(&reader->clause->terms, copy)) {
		free(copy);
		return out_of_memory(reader);
	}
	*copy = term;
	return copy;
}

static struct term *read_test(struct reader *reader)
{
	struct test *test = calloc(1, sizeof(*test));

	if (!test || !array_add(&reader->clause->tests, test)) {
		free(test);
		return out_of_memory(reader);
	}
	test->index = reader->clause->tests.count - 1;
	if (!read_field(reader, test) || !read_operator(reader, test) ||
	    !read_value(reader, test) ||
	    (test->comparison == COMPARE_REGEX && !compile_regex(reader, test)))
		return NULL;
	return add_term(reader, (struct term){TERM_TEST, test});
}

static struct term *read_chain(struct reader *reader, enum term_kind kind);

static struct term *read_operand(struct reader *reader)
{
	struct term *term;

	if (++reader->nesting > MAX_NESTING)
		return expected(reader, "less nesting");
	if (accept_mark(reader, "!")) {
		term = read_operand(reader);
		if (term)
			term = add_term(reader, (struct term){TERM_NOT, .first = term});
	} else if (accept_mark(reader, "(")) {
		term = read_chain(reader, TERM_ANY);
		if (term && !accept_mark(reader, ")"))
			term = expected(reader, "&&, || or )");
	} else {
		term = read_test(reader);
	}
	reader->nesting--;
	return term;
}

/* Operands joined by || for TERM_ANY, or by && for TERM_ALL. */
static struct term *read_chain(struct reader *reader, enum term_kind kind)
{
	struct term *first = NULL, **end = &first;

	do {
		*end = kind == TERM_ANY ? read_chain(reader, TERM_ALL) : read_operand(reader);
		if (!*end)
			return NULL;
		end = &(*end)->next;
	} while (accept_mark(reader, kind == TERM_ANY ? "||" : "&&"));
	return first->next ? add_term(reader, (struct term){kind, .first = first}) : first;
}

/*
 * Where the list of events ends: at the last colon before anything that only an expression holds,
 * or at the end if there is nothing of the kind. NULL if the filter names no events.
 */
static const char *end_of_events(const char *text)
{
	size_t plain = strcspn(text, "=!<>&|~()\"'");

	return text[plain] ? memrchr(text, ':', plain) : text + plain;
}

static bool read_events(struct reader *reader, const char *end)
{
	do {
		skip_blanks(reader);

		size_t length = MIN(strcspn(reader->at, BLANKS ","), (size_t)(end - reader->at));

		if (!length)
			return expected(reader, "the name of an event");
		struct pattern *pattern = array_push(&reader->clause->events);

		if (!pattern)
			return out_of_memory(reader);
		pattern->at = reader->at;
		pattern->text = take_text(reader, length);
		if (!pattern->text)
			return false;
		/* trace-cmd takes regular expressions, and no name has a dot. */
		for (char *dot; (dot = strstr(pattern->text, ".*"));)
			memmove(dot, dot + 1, strlen(dot));
	} while (accept_mark(reader, ","));
	return reader->at == end || expected(reader, "a comma or a comparison");
}

int clause_parse(struct clause *clause, const char *text, struct error *err)
{
	clause->text = strdup(text);
	if (!clause->text)
		return fail_memory(err);
	struct reader reader = {clause, clause->text, .err = err};
	const char *end = end_of_events(clause->text);

	if (end) {
		if (!read_events(&reader, end))
			return -1;
		if (!accept_mark(&reader, ":"))
			return 0;
	}
	clause->root = read_chain(&reader, TERM_ANY);
	if (clause->root && *reader.at)
		clause->root = expected(&reader, "&& or ||");
	return clause->root ? 0 : -1;
}

void clause_free(struct clause *clause)
{
	array_each (pattern, &clause->events)
		free(pattern->text);
	array_each (test, &clause->tests) {
		if ((*test)->regex)
			regfree((*test)->regex);
		free((*test)->regex);
		free((*test)->field);
		free((*test)->value);
		free(*test);
	}
	array_each (term, &clause->terms)
		free(*term);
	array_free(&clause->events);
	array_free(&clause->tests);
	array_free(&clause->terms);
	free(clause->text);
}
