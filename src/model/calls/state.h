/* Open calls, shared by the files that start and end them. Both steps are inline, for speed. */
#pragma once

#include "model/calls/calls.h"
#include "model/sched/timeline_state.h"

#define DEEPEST_NESTING 4096

/*
 * Each way of tracing has its own stack, since their events need not nest: a uprobe fires within
 * the kernel functions that handle its trap.
 */
enum level {
	LEVEL_UPROBE,
	LEVEL_KPROBE,
	LEVEL_GRAPH,
	LEVELS,
};

struct open_call {
	struct opening opening;
	const struct ktr_function *function;
	uint64_t address;  /* as a graph call's entry gave it */
	uint64_t position; /* the kernel's depth for a graph call; else the stack pointer, or 0 */
	uint64_t lineage;  /* a bit for its function, and for each further out in its stack */
	uint32_t depth;    /* counted from the outermost call, or from --root */
	bool under_root, is_shown;
	uint64_t children_ns;
	uint64_t recursion_ns; /* in calls of the same function within it */
	uint64_t tracing_ns;   /* what the events within it cost */
	uint64_t recursion_tracing_ns;
	struct event_cost cost; /* of its own two events, as far as they have come */
	uint64_t memo;
	struct ktr_split recursion, clock; /* only if the trace has switches */
};

/* Calls of one function that were recorded by their exits alone, and whose caller's is to come. */
struct orphan {
	const struct ktr_function *function;
	uint64_t position, end;
	uint64_t duration_ns; /* of those right at that position */
	uint64_t own_ns;      /* of those below it too */
};

struct call_stack {
	struct open_call *items;
	size_t count, capacity;
	enum level level;
};

struct call_stacks {
	struct call_stack levels[LEVELS];
	ARRAY(struct orphan) orphans;
	size_t orphans_when_merged;
	uint64_t orphaned_at;
	uint64_t cut_at; /* when a call last ended that was not whole */
};

struct hit_listener {
	void (*handle)(void *context, const struct ktr_hit *hit);
	void *context;
};

struct calls {
	struct model *model;
	struct audience *audience;
	void (*watch)(void *context, const struct call_step *step);
	void *watch_context;
	ARRAY(struct hit_listener) hit_listeners;
	struct map *sites, *fibers, *roots;
	bool is_nanoseconds, has_switches;
	bool is_plain;                /* all calls are shown and selected, and nobody watches */
	struct event_cost graph_cost; /* of an entry and its exit; zero if unknown */
	struct ktr_call plain;        /* the details of the audience's plain span */
	/* Of the graph calls that left the CPU: that time, and how much of it their exits omit. */
	uint64_t away_ns, omitted_ns;
	const struct call_stack *ending_in; /* where the span that is being given out was */
	const struct format *filtered;      /* FILTERED_EVENT, if the trace has it */
	struct map *withdrawals;            /* its edges, by the return that it stands for */
};

/* One kind of event that starts or ends a call. */
struct edge {
	struct calls *calls;
	enum level level;
	const struct ktr_function *function; /* of a probe */
	const struct field *address, *caller, *position, *fiber, *call_time, *return_time;
	struct graph_layout {
		uint32_t size, address, depth, call_time, return_time;
	} usual; /* of a 64-bit, little-endian kernel */
	struct event_cost cost;
	const struct field *repeats; /* of func_repeats, which stands for so many further hits */
};

struct call_stacks *call_stacks_new(struct model *model, const struct ktr_task *task);

static inline struct call_stacks *call_stacks_of(struct model *model, const struct ktr_task *task)
{
	return likely(task->thread->calls) ? task->thread->calls : call_stacks_new(model, task);
}

static inline struct open_call *top_of(const struct call_stack *stack)
{
	return stack->count ? &stack->items[stack->count - 1] : NULL;
}

static inline uint64_t lineage_bit(const struct ktr_function *function)
{
	return 1ULL << function->number % 64;
}

/* Sets the depth of a call that is, or would have been, the next on this stack. */
void call_place(struct calls *calls, struct open_call *call, const struct ktr_task *task,
		const struct call_stack *stack);
/* Ends all but the outermost `count` as unpaired. */
void calls_cut_above(struct calls *calls, struct call_stack *stack, size_t count);
/* As call_enter(), without its short cut. */
struct open_call *call_enter_any(struct calls *calls, struct call_stack *stack,
				 const struct ktr_event *event, const struct ktr_function *function,
				 uint64_t position);
/* `call` is off its stack, and `span` is filled in and timed. Returns what it adds to a total. */
uint64_t call_finish(struct calls *calls, struct call_stack *stack, struct open_call *call,
		     const struct ktr_event *end, struct ktr_span *span, bool had_start);

/* Whether nothing but its own stack's top has a bearing on a call that starts or ends now. */
static inline bool call_is_plain(const struct calls *calls, const struct open_call *parent)
{
	return calls->is_plain && parent && model_intact_since(calls->model, parent->opening.ts);
}

/* Opens a graph call, which starts at `event`. */
static ALWAYS_INLINE struct open_call *call_enter(struct calls *calls, struct call_stack *stack,
						  const struct ktr_event *event,
						  const struct ktr_function *function,
						  uint64_t position)
{
	struct open_call *parent = top_of(stack);

	if (unlikely(!call_is_plain(calls, parent) || stack->count == stack->capacity))
		return call_enter_any(calls, stack, event, function, position);
	struct open_call *call = &stack->items[stack->count++];

	span_open_own(&call->opening, event);
	call->function = function;
	call->position = position;
	call->lineage = parent->lineage | lineage_bit(function);
	call->depth = parent->depth + 1;
	call->under_root = call->is_shown = true;
	call->children_ns = call->recursion_ns = 0;
	call->tracing_ns = call->recursion_tracing_ns = 0;
	call->cost = calls->graph_cost;
	if (calls->has_switches) {
		call->recursion = (struct ktr_split){0};
		call->clock = timeline_clock(calls->model, event->task);
	}
	return call;
}

/* An estimate, so it may come out above the time that it is a part of. */
static inline void call_set_overhead(struct ktr_call *details, const struct open_call *call,
				     uint64_t duration_ns)
{
	uint64_t overhead_ns = call->tracing_ns + call->cost.inside_ns;

	details->has_overhead = call->cost.ns;
	details->overhead_ns = MIN(overhead_ns, duration_ns);
	details->own_overhead_ns =
		MIN(overhead_ns - MIN(call->recursion_tracing_ns, overhead_ns), details->own_ns);
}

/* Ends the stack's top, if that needs none of call_finish()'s care. */
static ALWAYS_INLINE bool call_leave_plainly(struct calls *calls, struct call_stack *stack,
					     uint64_t duration_ns)
{
	struct open_call *call = &stack->items[stack->count - 1];
	struct open_call *parent = stack->count > 1 ? call - 1 : NULL;

	if (unlikely(!call_is_plain(calls, parent) || calls->has_switches ||
		     parent->lineage & lineage_bit(call->function)))
		return false;
	struct audience *audience = calls->audience;

	calls->plain.function = call->function;
	calls->plain.caller = parent->function;
	calls->plain.self_ns = duration_ns - MIN(call->children_ns, duration_ns);
	calls->plain.own_ns = duration_ns - MIN(call->recursion_ns, duration_ns);
	calls->plain.depth = call->depth;
	call_set_overhead(&calls->plain, call, duration_ns);
	audience->plain.name = call->function->name;
	audience->plain.identity = call->function;
	stack->count--;
	parent->children_ns += duration_ns;
	parent->tracing_ns += call->tracing_ns + call->cost.ns;
	calls->ending_in = stack;
	span_hand_over_plain(audience, call->opening.task, call->opening.cpu, call->opening.ts,
			     duration_ns);
	return true;
}

struct graph_layout graph_layout_of(const struct edge *edge);

/* Has FILTERED_EVENT end a call, unseen, where it stands for a return of this kind. */
void calls_await_withdrawals(const struct edge *edge, const struct format *format);

/* The context of each is its edge. */
event_handler calls_on_graph_entry, calls_on_graph_exit, calls_on_probe_entry,
	calls_on_probe_return;
