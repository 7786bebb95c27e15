/* Calls from probes, paired by function and, in user space, by the stack pointer. */
#include "model/calls/state.h"

#include "file/probe_selection.h"

/* A goroutine moves between threads, and takes its calls along. */
static struct call_stack *probe_stack(const struct edge *edge, const struct ktr_event *event)
{
	struct call_stacks *stacks = call_stacks_of(event->model, event->task);

	if (!edge->fiber)
		return &stacks->levels[edge->level];
	uint64_t key = number_in(event, edge->fiber) ^ (uint64_t)event->item.task->tgid << 42;

	return arena_map_at(event->model->arena, edge->calls->fibers, key,
			    sizeof(struct call_stack));
}

void calls_on_probe_entry(void *context, const struct ktr_event *event)
{
	const struct edge *edge = context;
	struct call_stack *stack = probe_stack(edge, event);
	uint64_t pointer = number_in(event, edge->position);
	size_t count = stack->count;

	/* longjmp has left the calls that lie deeper. A tail call shares its caller's place. */
	while (count && stack->items[count - 1].position < pointer)
		count--;
	if (pointer && count && stack->items[count - 1].position == pointer &&
	    stack->items[count - 1].function == edge->function)
		count--;
	calls_cut_above(edge->calls, stack, count);
	struct open_call *call = call_enter_any(edge->calls, stack, event, edge->function, pointer);

	call->cost = edge->cost;
	/* A goroutine may go on in any thread. */
	call->opening.is_own = !edge->fiber;
}

void calls_on_probe_return(void *context, const struct ktr_event *event)
{
	const struct edge *edge = context;
	struct call_stack *stack = probe_stack(edge, event);
	uint64_t pointer = number_in(event, edge->position);
	struct open_call lone = {.function = edge->function}, *call = &lone;
	struct ktr_span span = {0};

	/* Where returning pops the address, the pointer is one word above the entry's. */
	for (size_t i = stack->count; call == &lone && i--;) {
		if (stack->items[i].function == edge->function &&
		    pointer - stack->items[i].position <= 8) {
			calls_cut_above(edge->calls, stack, i + 1);
			call = &stack->items[--stack->count];
		}
	}
	if (event->item.format == edge->calls->filtered) {
		if (call == &lone)
			return;
		call->opening.is_selected = false;
	}
	if (call == &lone)
		call_place(edge->calls, call, event->task, stack);
	call->cost = (struct event_cost){call->cost.ns + edge->cost.ns, edge->cost.inside_ns};
	span_fill(event->model, &call->opening, event, &span);
	call_finish(edge->calls, stack, call, event, &span, call != &lone);
}

static void on_filtered(void *context, const struct ktr_event *event)
{
	const struct calls *calls = context;
	struct edge *edge = map_get(calls->withdrawals,
				    number_in(event, format_field(calls->filtered, "cause")));

	if (edge)
		calls_on_probe_return(edge, event);
}

void calls_await_withdrawals(const struct edge *edge, const struct format *format)
{
	struct calls *calls = edge->calls;
	struct model *model = calls->model;

	if (!calls->withdrawals) {
		calls->withdrawals = arena_map(model->arena);
		calls->filtered = model_format(model, FILTERED_EVENT);
		model_listen(model, calls->filtered, on_filtered, calls);
	}
	if (!calls->filtered)
		return;
	struct edge *own = arena_map_at(model->arena, calls->withdrawals, format->id, sizeof(*own));

	*own = *edge;
	own->position = format_field(calls->filtered, PROBE_FIELD_STACK);
	own->fiber = edge->fiber ? format_field(calls->filtered, PROBE_FIELD_FIBER) : NULL;
}
