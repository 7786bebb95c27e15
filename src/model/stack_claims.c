/* Which event each of the trace's stacks belongs to. */
#include "model/stacks.h"

/*
 * A stack comes just before its event if another perf session was on the tracepoint first. So each
 * also waits for the task's next event, and the nearest stack and event belong together.
 */
struct early_stack {
	const struct ktr_stack *stack;
	uint64_t ts;
	uint64_t reach;    /* an event further from it than this is not its own */
	uint64_t event_ts; /* of that next event, if it is of the stack's cause; else 0 */
	uint32_t cause;
	bool is_taken; /* by the claim that is open */
};

const struct ktr_stack *stacks_just_before(const struct ktr_event *event, uint64_t *gap)
{
	const struct early_stack *early = event->task->early;

	if (!early || early->event_ts != event->item.ts || early->cause != event->item.record.kind)
		return NULL;
	*gap = event->item.ts - early->ts;
	return early->stack;
}

void stacks_claim(const struct ktr_event *event, const struct ktr_stack **destination)
{
	*destination = NULL;
	if (!event->model->follows_stacks)
		return;
	uint64_t gap;

	*destination = stacks_just_before(event, &gap);
	if (event->task->early)
		event->task->early->is_taken = *destination;
	event->task->claim = destination;
	event->task->claim_ts = event->item.ts;
	event->task->claim_kind = event->item.record.kind;
	event->task->claim_context = context_of(event);
}

void stacks_expire_claim(const struct ktr_event *event)
{
	const char *system = event->item.format->system;
	bool may_be_stack =
		*system == 'k' ? !strcmp(system, "ktr")
			       : *system == 'f' && frames_origin(event->item.format) != STACK_NONE;
	struct ktr_task *task = event->task;

	if (may_be_stack || context_of(event) != task->claim_context)
		return;
	if (task->early && task->claim == &task->early->stack &&
	    task->early->cause == event->item.record.kind &&
	    event->item.ts - task->early->ts < task->early->reach)
		task->early->event_ts = event->item.ts;
	task->claim = NULL;
}

static bool is_claimed(const struct ktr_event *event, uint32_t cause)
{
	const struct ktr_task *task = event->task;
	const struct early_stack *early = task->early;

	if (!task->claim || context_of(event) != task->claim_context || cause != task->claim_kind)
		return false;
	return !early || !early->is_taken ||
	       event->item.ts - early->event_ts < early->event_ts - early->ts;
}

/* It holds the task's claim, as that is what the task's next event is checked against. */
static void keep_as_early(const struct ktr_event *event, const struct ktr_stack *stack,
			  uint32_t cause, uint64_t reach)
{
	struct ktr_task *task = event->task;

	if (task->claim && context_of(event) != task->claim_context)
		return;
	if (!task->early)
		task->early = arena_new(event->model->arena, struct early_stack);
	*task->early = (struct early_stack){stack, event->item.ts, reach, .cause = cause};
	task->claim = &task->early->stack;
	task->claim_kind = RECORD_KINDS;
	task->claim_context = context_of(event);
}

static void on_perf_stack(void *context, const struct ktr_event *event)
{
	struct stack raw;
	const struct ktr_stack *stack = stacks_read(event, &raw);
	uint64_t reach = UINT64_MAX;

	if (is_claimed(event, raw.cause)) {
		*take(event->task->claim) = stack;
		reach = event->item.ts - event->task->claim_ts;
	}
	keep_as_early(event, stack, raw.cause, reach);
}

static void on_ftrace_stack(void *context, const struct ktr_event *event)
{
	struct ktr_task *task = event->task;
	struct stack raw;

	if (task->claim && task->claim_kind != RECORD_KINDS &&
	    context_of(event) == task->claim_context)
		*task->claim =
			stack_of_halves(event->model, *task->claim, stacks_read(event, &raw));
}

void stacks_start(struct model *model)
{
	if (model->follows_stacks)
		return;
	model->follows_stacks = true;
	stacks_follow_mappings(model);
	array_each (format, &model->meta->catalog.formats) {
		enum stack_origin origin = frames_origin(*format);

		if (origin != STACK_NONE && origin != STACK_SAMPLE)
			model_listen(model, *format,
				     origin == STACK_AT_EVENT ? on_perf_stack : on_ftrace_stack,
				     NULL);
	}
}
