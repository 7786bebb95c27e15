/* One comparison of a filter, tied to the field of one kind of event. */
#pragma once

#include "file/meta.h"
#include "filter/syntax.h"

enum subject {
	SUBJECT_ABSENT, /* this kind of event lacks the field */
	SUBJECT_NUMBER,
	SUBJECT_STRING,
	SUBJECT_KERNEL_STRING, /* a pointer to one of the strings in printk_formats */
	SUBJECT_FUNCTION,
	SUBJECT_CPU,
	SUBJECT_COMM,
};

struct bound_test {
	enum subject subject;
	const struct field *field;
	uint64_t number;
	bool is_signed;
	const char *function; /* its name */
};

struct candidate {
	struct meta *meta;
	const struct record *record;
	uint32_t cpu;
	const char *comm;
};

/* Whether the name is that of a field, or of a pseudo-field, which every event has. */
bool test_applies(const struct test *test, const struct format *format);
/* Fails if the comparison makes no sense for the field. */
int test_bind(const struct clause *clause, const struct test *test, const struct format *format,
	      struct meta *meta, struct bound_test *bound, struct error *err);
bool test_holds(const struct test *test, const struct bound_test *bound,
		const struct candidate *candidate);
