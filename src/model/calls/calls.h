/* Function calls, from function_graph and from probes. */
#pragma once

#include "model/spans.h"

/* For a view that shows how calls nest: each start and each end, as it happens. */
struct call_step {
	const struct ktr_function *function;
	struct ktr_task *task;
	const struct ktr_event *event; /* NULL for the end of a call that has none */
	uint32_t depth;
	bool is_shown;               /* --root and --depth let it through */
	const struct ktr_span *span; /* NULL at the start */
	bool had_start;              /* at the end: its start was given */
	uint64_t *memo;              /* the watcher's own, kept from the start to the end */
	bool is_withdrawn;           /* at the end: the recording's -f or --min ruled it out */
};

void calls_watch(struct model *model, void (*watch)(void *context, const struct call_step *step),
		 void *context);
void calls_listen_for_hits(struct model *model,
			   void (*handle)(void *context, const struct ktr_hit *hit), void *context);
/* For the handler of a call's span: the open calls around it, innermost first. Returns how many. */
size_t calls_around(const struct model *model, const struct ktr_task *task,
		    const struct ktr_function **callers, size_t most);
/* The task's innermost open call, or NULL. With `has_left_cpu`, outside the scheduler. */
const struct ktr_function *calls_innermost(const struct ktr_task *task, bool has_left_cpu);
/* How deep in shown calls the task is. False if --root rules out this moment. */
bool calls_depth_of(struct model *model, const struct ktr_task *task, uint32_t *depth);
/* Whether the trace tells what tracing its calls cost. */
bool calls_have_costs(const struct model *model);
/* Whether events of this kind start or end calls. */
bool calls_are_made_of(const struct model *model, const struct format *format);
