/* Spans that any event may begin or end under a key: START..END, and those of plugins. */
#pragma once

#include "model/spans.h"

struct keyed_spans;

/* An end without a start gives a span called `lone_name`, or with NULL none. */
struct keyed_spans *keyed_spans_new(struct model *model, struct audience *audience,
				    const char *lone_name);
/* One that is open under the key ends unpaired. The caller may adjust the opening. */
struct opening *keyed_span_begin(struct keyed_spans *spans, const struct ktr_event *event,
				 uint64_t key, const char *name);
/* An end that does not count. If no other follows, the span goes unseen, and not as unpaired. */
void keyed_span_pass_over(struct keyed_spans *spans, uint64_t key);
void keyed_span_end(struct keyed_spans *spans, const struct ktr_event *event, uint64_t key);
