/*
 * Spans and counters of a plugin's own. Include <ktr/plugin.h>.
 * All here is for the callbacks that `produce` asks for, with the run that it was given.
 */
#pragma once

#include "span.h"

/*
 * Opens a span at this event. One that is open under the same key ends unpaired. The name is
 * copied. The span is that of `task`, or with NULL of the event's task.
 */
void ktr_span_begin(struct ktr_run *run, const struct ktr_event *event, uint64_t key,
		    const char *name, const struct ktr_task *task, uint32_t cpu);
/* Ends the span of that key. It is unpaired if none is open, or if events were lost meanwhile. */
void ktr_span_end(struct ktr_run *run, const struct ktr_event *event, uint64_t key);

enum ktr_span_flags {
	KTR_OF_TASK = 1, /* only its task can end one, so another CPU's loss may leave it whole */
	KTR_OF_CPU = 2,  /* only a loss on its own CPU cuts one. Each CPU has a track */
	KTR_INTERRUPTS =
		4,         /* its task merely had the CPU, so one on ktr's own threads counts too */
	KTR_MAY_LAPSE = 8, /* a start without an end is no span, and not an unpaired one */
};

/* For a plugin's `spans`: where it makes several kinds, or needs more than the two calls above. */
struct ktr_span_kind {
	const char *name;
	unsigned flags;
	size_t data_size;
};

/* At first all is as its starting event has it. The plugin may change anything until it ends. */
struct ktr_open_span {
	const struct ktr_task *task;
	uint32_t cpu;
	uint64_t start_ns; /* may be moved to any later time. A loss before that still cuts it */
	const char *label;
	bool is_in_doubt; /* it will end unpaired */
	void *data;       /* the plugin's own `data_size` bytes, zeroed */
};

struct ktr_spans; /* those of one kind that are open, by key */

struct ktr_spans *ktr_spans_of(struct ktr_run *run, const char *kind);
/* As ktr_span_begin(). The result lasts while the span is open. */
struct ktr_open_span *ktr_spans_begin(struct ktr_spans *spans, const struct ktr_event *event,
				      uint64_t key, const char *name);
/* NULL if none is open. */
struct ktr_open_span *ktr_spans_find(struct ktr_spans *spans, uint64_t key);
/* As ktr_span_end(). If none is open, or it is in doubt, the unpaired one is called `name`. */
void ktr_spans_end(struct ktr_spans *spans, const struct ktr_event *event, uint64_t key,
		   const char *name);
/* For the plugin's own callback of such a span, in any run: its `data`, or NULL if unpaired. */
const void *ktr_span_data(const struct ktr_span *span);

/* From this event on, the timeline's counter of this name has this value. */
void ktr_counter(struct ktr_run *run, const struct ktr_event *event, const char *name,
		 double value);
