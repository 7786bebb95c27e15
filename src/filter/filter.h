/* The -F expression of a report: tests on raw field values, in the kernel's filter language. */
#pragma once

#include "file/meta.h"

struct filter;

/*
 * "EXPRESSION", for the events that have the fields it names, or "EVENTS: EXPRESSION" or "EVENTS"
 * as in trace-cmd. Other events do not match. A mistake in it is a usage error.
 */
struct filter *filter_compile(struct meta *meta, const char *text, struct error *err);
/* An EXPRESSION for one kind of event. */
struct filter *filter_compile_for(struct meta *meta, const struct format *format, struct bytes text,
				  struct error *err);
void filter_free(struct filter *filter);

/* Whether any event of this kind could match. */
bool filter_concerns(const struct filter *filter, uint32_t event_id);
/* `cpu` and `comm` serve the pseudo-fields of those names. */
bool filter_matches(const struct filter *filter, const struct record *record, uint32_t cpu,
		    const char *comm);
