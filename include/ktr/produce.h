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

/* From this event on, the timeline's counter of this name has this value. */
void ktr_counter(struct ktr_run *run, const struct ktr_event *event, const char *name,
		 double value);
