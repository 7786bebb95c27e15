/* Spans that any event may begin or end under a key: START..END, and those of plugins. */
#pragma once

#include <ktr/produce.h>

#include "model/spans.h"

struct keyed_spans;

/* Of `kind`, the name is not used. */
struct keyed_spans *keyed_spans_new(struct model *model, struct audience *audience,
				    struct ktr_span_kind kind);
/* One that is open under the key ends unpaired. Names must be interned. */
struct ktr_open_span *keyed_span_begin(struct keyed_spans *spans, const struct ktr_event *event,
				       uint64_t key, const char *name);
struct ktr_open_span *keyed_span_find(struct keyed_spans *spans, uint64_t key);
/* It takes an end as any other does, and goes unseen. */
void keyed_span_hide(struct ktr_open_span *span);
/* An end that does not count. If no other follows, the span goes unseen, and not as unpaired. */
void keyed_span_pass_over(struct keyed_spans *spans, uint64_t key);
/* An end without a start gives a span called `lone_name`, or with NULL none. */
void keyed_span_end(struct keyed_spans *spans, const struct ktr_event *event, uint64_t key,
		    const char *lone_name);

/* For a span that is being handed over. NULL and 0 unless it has a `pair`. */
const void *keyed_span_data(const struct ktr_span *span);
unsigned keyed_span_flags(const struct ktr_span *span);
