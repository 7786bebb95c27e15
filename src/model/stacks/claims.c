/* Which event each of the trace's stacks belongs to. */
#include "model/stacks/stacks.h"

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
	bool had_irqs_on;
};

const struct ktr_stack *stacks_just_before(const struct ktr_event *event, uint64_t *gap)
{
	const struct early_stack *early = event->task->thread->early;

	if (!early || early->event_ts != event->item.ts || early->cause != event->item.record.kind)
		return NULL;
	*gap = event->item.ts - early->ts;
	return early->stack;
}

void stacks_claim(const struct ktr_event *event, const struct ktr_stack **destination)
{
	struct ktr_task *task = event->task;
	uint64_t gap = UINT64_MAX;

	*destination = NULL;
	if (!event->model->follows_stacks)
		return;
	*destination = stacks_just_before(event, &gap);
	task->thread->claim = (struct claim){destination, event->item.record.kind,
					     context_of(event), event->item.ts, gap};
	if (!has_irqs_off(event))
		task->thread->standing = task->thread->claim;
}

static bool is_open_for(const struct claim *claim, const struct ktr_event *event)
{
	return claim->destination && claim->context == context_of(event);
}

static bool may_be_stack(const struct format *format)
{
	return *format->system == 'k'
		       ? !strcmp(format->system, "ktr")
		       : *format->system == 'f' && frames_origin(format) != STACK_NONE;
}

void stacks_expire_claim(const struct ktr_event *event)
{
	struct ktr_task *task = event->task;
	struct early_stack *early = task->thread->early;

	if (may_be_stack(event->item.format))
		return;
	if (is_open_for(&task->thread->standing, event) &&
	    !stacks_may_cut_in(event, task->thread->standing.kind))
		task->thread->standing.destination = NULL;
	if (!is_open_for(&task->thread->claim, event))
		return;
	if (early && task->thread->claim.destination == &early->stack) {
		if (early->had_irqs_on && stacks_may_cut_in(event, early->cause))
			return;
		if (early->cause == event->item.record.kind &&
		    event->item.ts - early->ts < early->reach)
			early->event_ts = event->item.ts;
	}
	task->thread->claim.destination = NULL;
}

/* Returns how far the stack lies from the event that it was given to, or else UINT64_MAX. */
static uint64_t answer(struct claim *claim, const struct ktr_event *event,
		       const struct ktr_stack *stack, uint32_t cause)
{
	if (!is_open_for(claim, event) || claim->kind != cause)
		return UINT64_MAX;
	const struct ktr_stack **destination = take(claim->destination);
	uint64_t gap = event->item.ts - claim->ts;

	if (gap >= claim->gap)
		return UINT64_MAX;
	*destination = stack_of_halves(event->model, stack, claim->half);
	return gap;
}

/* It holds the task's claim, as that is what the task's next event is checked against. */
static void keep_as_early(const struct ktr_event *event, const struct ktr_stack *stack,
			  uint32_t cause, uint64_t reach)
{
	struct ktr_task *task = event->task;

	if (task->thread->claim.destination && context_of(event) != task->thread->claim.context)
		return;
	if (!task->thread->early)
		task->thread->early = thread_new(event->model, task, struct early_stack);
	*task->thread->early = (struct early_stack){stack, event->item.ts, reach, .cause = cause,
						    .had_irqs_on = !has_irqs_off(event)};
	task->thread->claim =
		(struct claim){&task->thread->early->stack, RECORD_KINDS, context_of(event)};
}

static void on_perf_stack(void *context, const struct ktr_event *event)
{
	struct stack raw;
	const struct ktr_stack *stack = stacks_read(event, &raw);
	uint64_t to_latest = answer(&event->task->thread->claim, event, stack, raw.cause);
	uint64_t to_standing = answer(&event->task->thread->standing, event, stack, raw.cause);

	event->task->thread->is_stack_estimated = raw.is_estimated;
	keep_as_early(event, stack, raw.cause, MIN(to_latest, to_standing));
}

/* It names no cause, so it can only be the latest event's. */
static void on_ftrace_stack(void *context, const struct ktr_event *event)
{
	struct thread *thread = event->task->thread;
	struct claim *claim = &thread->claim;
	struct stack raw;

	if (!is_open_for(claim, event) || claim->kind == RECORD_KINDS)
		return;
	const struct ktr_stack *half = stacks_read(event, &raw);

	*claim->destination = stack_of_halves(event->model, *claim->destination, half);
	claim->half = stack_of_halves(event->model, claim->half, half);
	if (thread->standing.destination == claim->destination)
		thread->standing.half = claim->half;
}

void stacks_start(struct model *model)
{
	if (model->follows_stacks)
		return;
	model->follows_stacks = true;
	stacks_follow_mappings(model);
	array_each (format, &model->meta->catalog.formats) {
		enum stack_origin origin = frames_origin(*format);

		if (stack_follows_event(origin))
			model_listen(model, *format,
				     origin == STACK_AT_EVENT ? on_perf_stack : on_ftrace_stack,
				     NULL);
	}
}
