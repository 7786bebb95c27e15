/* The text of a filter, parsed but not yet tied to any event. */
#pragma once

#include <regex.h>

#include "base/array.h"
#include "base/error.h"
#include "base/util.h"

enum comparison {
	COMPARE_EQUAL,
	COMPARE_LESS,
	COMPARE_GREATER,
	COMPARE_BITS, /* & */
	COMPARE_GLOB,
	COMPARE_REGEX,
};

/* "FIELD OPERATOR VALUE". */
struct test {
	size_t index; /* in the clause's `tests` */
	char *field;
	bool by_function; /* FIELD.function */
	enum comparison comparison;
	bool negated; /* so != is a negated ==, and <= a negated > */
	char *value;
	bool is_quoted;
	regex_t *regex;
	/* Within the filter's text, for errors. */
	const char *field_at, *operator_at, *value_at;
};

enum term_kind {
	TERM_TEST,
	TERM_NOT,
	TERM_ALL,
	TERM_ANY,
};

struct term {
	enum term_kind kind;
	const struct test *test;
	struct term *first, *next; /* its operands, and the next operand of its parent */
};

struct pattern {
	char *text;
	const char *at;
};

struct clause {
	char *text;
	ARRAY(struct pattern) events; /* empty for any event that has the fields */
	ARRAY(struct test *) tests;
	ARRAY(struct term *) terms;
	const struct term *root; /* NULL if only events are named */
};

/* Fills a zeroed clause, to be freed in any case. */
int clause_parse(struct clause *clause, const char *text, struct error *err);
void clause_free(struct clause *clause);
/* Adds the filter's text to an error, with a mark under `at`. Returns -1. */
int clause_point_at(const struct clause *clause, const char *at, struct error *err);
