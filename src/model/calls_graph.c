/* Calls from function_graph, paired by the depth that the kernel states. */
#include "model/calls_state.h"
#include "model/stacks.h"

#define MOST_ORPHANS 65536
/* A graph call is timed by another clock than the trace, and just outside its own events. */
#define CLOCK_SLACK_NS NS_PER_MS

static size_t count_shallower(const struct call_stack *stack, uint64_t depth)
{
	size_t count = stack->count;

	while (count && stack->items[count - 1].position >= depth)
		count--;
	return count;
}

/* An interrupt that lands between a call's two events can give its depth as -1 or the like. */
static uint64_t graph_depth(const struct edge *edge, const struct ktr_event *event)
{
	return MAX((int32_t)number_in(event, edge->position), 0);
}

static inline void cut_above(const struct edge *edge, struct call_stack *stack, size_t count)
{
	if (unlikely(stack->count > count))
		calls_cut_above(edge->calls, stack, LEVEL_GRAPH, count);
}

/* An exit nearly always names the innermost call, which saves looking its function up. */
static const struct ktr_function *function_left(const struct edge *edge,
						const struct ktr_event *event,
						const struct call_stack *stack)
{
	uint64_t address = number_in(event, edge->address);

	if (likely(stack->count && stack->items[stack->count - 1].address == address))
		return stack->items[stack->count - 1].function;
	return kernel_function_at(event->model, address);
}

void calls_on_graph_entry(void *context, const struct ktr_event *event)
{
	const struct edge *edge = context;
	struct call_stack *stack = &call_stacks_of(event->model, event->task)->levels[LEVEL_GRAPH];
	uint64_t depth = graph_depth(edge, event), address = number_in(event, edge->address);

	cut_above(edge, stack, count_shallower(stack, depth));
	call_enter(edge, stack, event, kernel_function_at(event->model, address), depth)->address =
		address;
}

/* The exit states the duration, so with --threshold a call needs no entry. */
static void time_by_exit(const struct edge *edge, const struct ktr_event *event, bool had_start,
			 struct ktr_span *span)
{
	const struct model *model = event->model;
	uint64_t so_far = model->now - model->stream->start;

	if (!edge->return_time || !field_fits(edge->return_time, &event->item.record))
		return;
	uint64_t stated = number_in(event, edge->return_time) - number_in(event, edge->call_time);

	if (!edge->calls->is_nanoseconds) {
		span->is_paired &= stated >> 62 == 0;
	} else if (had_start) {
		/* Whatever delays the tracer between the two readings may be large, but not the
		 * trace. */
		span->is_paired &= stated <= so_far + CLOCK_SLACK_NS;
		stated = MIN(stated, so_far);
	} else {
		span->start_ns = model->now - MIN(stated, so_far);
		span->is_paired = stated <= so_far && model_intact_since(model, span->start_ns);
	}
	span->duration_ns = stated;
}

static void adopt_orphans(const struct call_stacks *stacks, struct open_call *call, uint64_t start)
{
	for (size_t i = stacks->orphans.count; i--;) {
		const struct orphan *orphan = &stacks->orphans.items[i];

		if (orphan->position <= call->position || orphan->end < start)
			break;
		call->children_ns +=
			orphan->position == call->position + 1 ? orphan->duration_ns : 0;
		call->recursion_ns += orphan->function == call->function ? orphan->own_ns : 0;
	}
}

static void leave_without_entry(const struct edge *edge, const struct ktr_event *event,
				struct open_call call)
{
	struct call_stacks *stacks = event->task->calls;
	struct call_stack *stack = &stacks->levels[LEVEL_GRAPH];
	struct ktr_span span = {0};

	span_fill(event->model, &call.opening, event, &span);
	time_by_exit(edge, event, false, &span);
	call_place(edge->calls, &call, event->task, stack, LEVEL_GRAPH);
	adopt_orphans(stacks, &call, span.start_ns);
	uint64_t own_ns = call_finish(edge->calls, stack, LEVEL_GRAPH, &call, event, &span, false);

	if (!call.position || !span.is_paired || stacks->orphans.count == MOST_ORPHANS)
		stacks->orphans.count = 0;
	if (call.position && span.is_paired)
		*arena_push(event->model->arena, &stacks->orphans) = (struct orphan){
			call.function, call.position, event->model->now, span.duration_ns, own_ns};
}

void calls_on_graph_exit(void *context, const struct ktr_event *event)
{
	const struct edge *edge = context;
	struct call_stack *stack = &call_stacks_of(event->model, event->task)->levels[LEVEL_GRAPH];
	const struct ktr_function *function = function_left(edge, event, stack);
	uint64_t depth = graph_depth(edge, event);
	size_t below = count_shallower(stack, depth);
	bool matches = below < stack->count && stack->items[below].position == depth &&
		       stack->items[below].function == function;

	cut_above(edge, stack, below + matches);
	if (unlikely(!matches)) {
		leave_without_entry(edge, event,
				    (struct open_call){.function = function, .position = depth});
		return;
	}
	struct open_call *call = &stack->items[--stack->count];
	struct ktr_span span = {0};

	span_fill(event->model, &call->opening, event, &span);
	time_by_exit(edge, event, true, &span);
	call_finish(edge->calls, stack, LEVEL_GRAPH, call, event, &span, true);
}
