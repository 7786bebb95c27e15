/* Open calls, shared by the file that keeps them and those that start and end them. */
#pragma once

#include "model/calls.h"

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
	uint32_t depth;    /* counted from the outermost call, or from --root */
	bool under_root;
	uint64_t children_ns;
	uint64_t recursion_ns; /* in calls of the same function within it */
	struct ktr_split recursion, clock;
	uint64_t memo;
};

/* A call that was recorded by its exit alone, and whose caller's exit is yet to come. */
struct orphan {
	const struct ktr_function *function;
	uint64_t position, end, duration_ns, own_ns;
};

struct call_stack {
	struct open_call *items;
	size_t count, capacity;
};

struct call_stacks {
	struct call_stack levels[LEVELS];
	ARRAY(struct orphan) orphans;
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
	bool is_nanoseconds;
	const struct call_stack *ending_in; /* where the span that is being given out was */
	enum level ending_level;
};

/* One kind of event that starts or ends a call. */
struct edge {
	struct calls *calls;
	enum level level;
	const struct ktr_function *function; /* of a probe */
	const struct field *address, *caller, *position, *fiber, *call_time, *return_time;
	const struct field *repeats; /* of func_repeats, which stands for so many further hits */
};

static inline struct call_stacks *call_stacks_of(struct model *model, struct ktr_task *task)
{
	if (unlikely(!task->calls))
		task->calls = arena_new(model->arena, struct call_stacks);
	return task->calls;
}

/* Opens a call, which starts at `event`. */
struct open_call *call_enter(const struct edge *edge, struct call_stack *stack,
			     const struct ktr_event *event, const struct ktr_function *function,
			     uint64_t position);
/* Sets the depth of a call that is, or would have been, the next on this stack. */
void call_place(struct calls *calls, struct open_call *call, const struct ktr_task *task,
		const struct call_stack *stack, enum level level);
/* `call` is off its stack, and `span` is filled in and timed. Returns what it adds to a total. */
uint64_t call_finish(struct calls *calls, struct call_stack *stack, enum level level,
		     struct open_call *call, const struct ktr_event *end, struct ktr_span *span,
		     bool had_start);
/* Ends all but the outermost `count` as unpaired. */
void calls_cut_above(struct calls *calls, struct call_stack *stack, enum level level, size_t count);

/* The context of each is its edge. */
event_handler calls_on_graph_entry, calls_on_graph_exit, calls_on_probe_entry,
	calls_on_probe_return;
