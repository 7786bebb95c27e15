/* The -f of a probe: a filter whose tests may be on the entry of a call, or on its return. */
#pragma once

#include "filter/test.h"

/* The name of the task, which a probe records only for a filter that tests it. */
#define PROBE_FIELD_COMM "__ktr_comm"

enum truth {
	TRUTH_UNKNOWN,
	TRUTH_NO,
	TRUTH_YES,
};

/* A bit for each test. */
struct findings {
	uint64_t known, holds;
};

/* A filter, tied to one kind of event. */
struct call_filter {
	const struct clause *clause; /* NULL lets every call through */
	struct bound_test *bound;
	struct meta *meta;
	const struct field *comm;
};

/* Fills a zeroed clause, to be freed in any case. */
int call_filter_parse(struct clause *clause, const char *text, struct error *err);
bool call_filter_tests_comm(const struct clause *clause);
int call_filter_bind(struct call_filter *filter, const struct clause *clause,
		     const struct format *format, struct meta *meta, struct error *err);
/* Adds what the event shows to what is known of its call, and judges by all of that. */
enum truth call_filter_judge(const struct call_filter *filter, const struct record *record,
			     uint32_t cpu, struct findings *findings);
/* The same filter for the kernel. False unless that is sure to take it, and to judge alike. */
bool call_filter_for_kernel(const struct call_filter *filter, struct buffer *out);
void call_filter_free(struct call_filter *filter);
