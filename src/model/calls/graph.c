/* Calls from function_graph, paired by the depth that the kernel states. */
#include "model/calls/state.h"
#include "model/stacks/reading.h"

#define FEWEST_ORPHANS_TO_MERGE 256
/* A graph call is timed by another clock than the trace, and just outside its own events. */
#define CLOCK_SLACK_NS NS_PER_MS

static inline size_t count_shallower(const struct call_stack *stack, uint64_t depth)
{
	size_t count = stack->count;

	while (count && stack->items[count - 1].position >= depth)
		count--;
	return count;
}

/* An interrupt that lands between a call's two events can give its depth as -1 or the like. */
static inline uint64_t graph_depth(const struct edge *edge, const struct ktr_event *event)
{
	return MAX((int32_t)number_in(event, edge->position), 0);
}

static uint32_t require_word(const struct field *field, uint32_t size)
{
	return field && field->size == 8 ? field_require_int(field, size) : UINT32_MAX;
}

struct graph_layout graph_layout_of(const struct edge *edge)
{
	uint32_t size = require_word(edge->address, field_require_int(edge->position, 0));

	if (edge->return_time)
		size = require_word(edge->call_time, require_word(edge->return_time, size));
	if (size == UINT32_MAX)
		return (struct graph_layout){size};
	return (struct graph_layout){size, edge->address->offset, edge->position->offset,
				     edge->return_time ? edge->call_time->offset : 0,
				     edge->return_time ? edge->return_time->offset : 0};
}

static inline uint64_t word_at(const struct ktr_event *event, uint32_t offset)
{
	return load_uint(event->item.record.data + offset, 8, false);
}

void calls_on_graph_entry(void *context, const struct ktr_event *event)
{
	const struct edge *edge = context;
	const struct record *record = &event->item.record;
	struct call_stack *stack = &call_stacks_of(event->model, event->task)->levels[LEVEL_GRAPH];
	bool is_usual = likely(record->size >= edge->usual.size);
	uint64_t address =
		is_usual ? word_at(event, edge->usual.address) : number_in(event, edge->address);
	uint64_t depth = is_usual ? (uint64_t)MAX(record_int(record, edge->usual.depth), 0)
				  : graph_depth(edge, event);

	if (unlikely(stack->count && top_of(stack)->position >= depth))
		calls_cut_above(edge->calls, stack, count_shallower(stack, depth));
	call_enter(edge->calls, stack, event, kernel_function_at(event->model, address), depth)
		->address = address;
}

static inline bool states_duration(const struct edge *edge, const struct ktr_event *event)
{
	return edge->return_time && field_fits(edge->return_time, &event->item.record);
}

static inline uint64_t stated_duration(const struct edge *edge, const struct ktr_event *event)
{
	return number_in(event, edge->return_time) - number_in(event, edge->call_time);
}

/* Another tool's trace of exits alone starts at its first, whose call was traced all the same. */
static bool may_begin_earlier(const struct model *model)
{
	return !meta_get(model->meta, META_START) &&
	       !model_event_count(model, "ftrace:funcgraph_entry");
}

/* The exit states the duration, so with --threshold a call needs no entry. */
static void time_by_exit(const struct edge *edge, const struct ktr_event *event, bool had_start,
			 struct ktr_span *span)
{
	const struct model *model = event->model;
	uint64_t so_far = model->now - model->stream->start;

	if (!states_duration(edge, event))
		return;
	uint64_t stated = stated_duration(edge, event);

	if (!edge->calls->is_nanoseconds) {
		span->is_paired &= stated >> 62 == 0;
	} else if (had_start) {
		/* Whatever delays the tracer between the two readings may be large, but not the
		 * trace. */
		span->is_paired &= stated <= so_far + CLOCK_SLACK_NS;
		stated = MIN(stated, so_far);
	} else {
		so_far = stated > so_far && may_begin_earlier(model) ? model->now : so_far;
		span->start_ns = model->now - MIN(stated, so_far);
		span->is_paired = stated <= so_far && model_intact_since(model, span->start_ns);
	}
	span->duration_ns = stated;
}

/* Those that stay count as the caller's own, for a call of their function further out. */
static void adopt_orphans(struct call_stacks *stacks, struct open_call *call, uint64_t start)
{
	for (size_t i = stacks->orphans.count; i--;) {
		struct orphan *orphan = &stacks->orphans.items[i];

		if (orphan->position <= call->position)
			break;
		if (orphan->end < start)
			*orphan = (struct orphan){orphan->function};
		call->children_ns +=
			orphan->position == call->position + 1 ? orphan->duration_ns : 0;
		call->recursion_ns += orphan->function == call->function ? orphan->own_ns : 0;
		orphan->position = call->position;
		orphan->duration_ns = 0;
	}
}

static int by_place_and_function(const void *left, const void *right)
{
	const struct orphan *a = left, *b = right;

	return a->position != b->position ? COMPARE(a->position, b->position)
					  : COMPARE(a->function->number, b->function->number);
}

/* A caller may have any number of children, but only so many functions. */
static void merge_orphans(struct call_stacks *stacks)
{
	struct orphan *last = stacks->orphans.items;

	array_sort(&stacks->orphans, by_place_and_function);
	for (size_t i = 1; i < stacks->orphans.count; i++) {
		const struct orphan *orphan = &stacks->orphans.items[i];

		if (by_place_and_function(last, orphan)) {
			*++last = *orphan;
			continue;
		}
		last->end = MAX(last->end, orphan->end);
		last->duration_ns += orphan->duration_ns;
		last->own_ns += orphan->own_ns;
	}
	stacks->orphans_when_merged = stacks->orphans.count = last + 1 - stacks->orphans.items;
}

static void leave_without_entry(const struct edge *edge, const struct ktr_event *event,
				struct open_call call)
{
	struct model *model = event->model;
	struct call_stacks *stacks = event->task->thread->calls;
	struct call_stack *stack = &stacks->levels[LEVEL_GRAPH];
	struct ktr_span span = {0};

	/* Their caller's exit may be among what was lost. */
	if (stacks->orphans.count && !model_intact_since(model, stacks->orphaned_at))
		stacks->orphans.count = 0;
	span_fill(model, &call.opening, event, &span);
	time_by_exit(edge, event, false, &span);
	call_place(edge->calls, &call, event->task, stack);
	adopt_orphans(stacks, &call, span.start_ns);
	uint64_t own_ns = call_finish(edge->calls, stack, &call, event, &span, false);

	if (!call.position || !span.is_paired) {
		stacks->orphans.count = stacks->orphans_when_merged = 0;
		return;
	}
	stacks->orphaned_at = model->now;
	*arena_push(model->arena, &stacks->orphans) =
		(struct orphan){call.function, call.position, model->now, span.duration_ns, own_ns};
	if (stacks->orphans.count >= 2 * stacks->orphans_when_merged + FEWEST_ORPHANS_TO_MERGE)
		merge_orphans(stacks);
}

/*
 * Without switches, the graph itself shows that a call kept away from a loss: it ends where it
 * began, as late as its exit says, and neither it nor any call within it was the scheduler's or
 * cut.
 */
static bool shows_whole_call(const struct edge *edge, const struct ktr_event *event,
			     const struct open_call *call)
{
	const struct model *model = event->model;
	uint64_t elapsed = model->now - call->opening.ts, stated = stated_duration(edge, event);

	return !edge->calls->has_switches && edge->calls->is_nanoseconds &&
	       states_duration(edge, event) && call->opening.cpu == event->item.cpu &&
	       model_cpu_intact_since(model, event->item.cpu, call->opening.ts) &&
	       MAX(stated, elapsed) - MIN(stated, elapsed) <= elapsed / 8 + NS_PER_US &&
	       !is_scheduler(call->function) &&
	       event->task->thread->calls->cut_at <= call->opening.ts;
}

static __attribute__((noinline)) void leave(const struct edge *edge, const struct ktr_event *event,
					    struct call_stack *stack)
{
	uint64_t depth = graph_depth(edge, event), address = number_in(event, edge->address);
	const struct open_call *top = top_of(stack);
	const struct ktr_function *function = top && top->address == address
						      ? top->function
						      : kernel_function_at(event->model, address);
	size_t below = count_shallower(stack, depth);
	bool matches = below < stack->count && stack->items[below].position == depth &&
		       stack->items[below].function == function;

	calls_cut_above(edge->calls, stack, below + matches);
	if (unlikely(!matches)) {
		leave_without_entry(edge, event,
				    (struct open_call){.function = function, .position = depth});
		return;
	}
	struct open_call *call = &stack->items[--stack->count];
	struct ktr_span span = {0};

	span_fill(event->model, &call->opening, event, &span);
	span.is_paired = span.is_paired || shows_whole_call(edge, event, call);
	time_by_exit(edge, event, true, &span);
	call_finish(edge->calls, stack, call, event, &span, true);
}

void calls_on_graph_exit(void *context, const struct ktr_event *event)
{
	const struct edge *edge = context;
	const struct model *model = event->model;
	struct call_stack *stack = &call_stacks_of(event->model, event->task)->levels[LEVEL_GRAPH];
	const struct open_call *top = top_of(stack);
	const struct graph_layout *usual = &edge->usual;

	if (likely(event->item.record.size >= usual->size && usual->return_time && top &&
		   top->address == word_at(event, usual->address) &&
		   top->position == (uint64_t)record_int(&event->item.record, usual->depth))) {
		uint64_t ns = word_at(event, usual->return_time) - word_at(event, usual->call_time);

		if (likely(ns <= model->now - model->stream->start) &&
		    call_leave_plainly(edge->calls, stack, ns))
			return;
	}
	leave(edge, event, stack);
}
