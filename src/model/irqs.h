/* What the other parts of the model ask about interrupts. */
#pragma once

#include "model/model.h"

#define SOFTIRQ_COUNT 10

const char *softirq_name(struct arena *arena, int64_t vector);
/* The interrupt that an event happened in: a handler's name where the trace has it. */
const char *irqs_name_context(const struct ktr_event *event);
/* The hard one that last ended on top of the event's task, on its CPU, or NULL. */
const char *irqs_latest(const struct ktr_event *event, uint64_t *ago_ns);
/* The innermost handler that now runs on top of a task, or NULL. */
const char *irqs_interrupting(struct model *model, const struct ktr_task *task, uint32_t cpu,
			      bool *is_soft);
