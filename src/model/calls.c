#include "model/calls.h"

#include <fnmatch.h>

#include "model/stacks.h"
#include "model/timeline.h"

#define DEEPEST_NESTING 4096
#define MOST_ORPHANS 65536
/* A graph call is timed by another clock than the trace, and just outside its own events. */
#define CLOCK_SLACK_NS NS_PER_MS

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
	uint64_t position, duration_ns, own_ns;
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
};

static struct call_stacks *stacks_of(struct model *model, struct ktr_task *task)
{
	if (unlikely(!task->calls))
		task->calls = arena_new(model->arena, struct call_stacks);
	return task->calls;
}

static inline struct open_call *top_of(const struct call_stack *stack)
{
	return stack->count ? &stack->items[stack->count - 1] : NULL;
}

/* The innermost open call of this stack, or else of a way of tracing that lies around it. */
static inline struct open_call *enclosing(const struct ktr_task *task,
					  const struct call_stack *stack, enum level level)
{
	struct open_call *call = top_of(stack);

	while (!call && level--)
		call = top_of(&task->calls->levels[level]);
	return call;
}

static bool is_root(struct calls *calls, const struct ktr_function *function)
{
	struct verdict {
		bool is_made, matches;
	} *verdict =
		arena_map_at(calls->model->arena, calls->roots, function->number, sizeof(*verdict));

	if (!verdict->is_made)
		*verdict = (struct verdict){
			true, !fnmatch(calls->model->options.root, function->name, 0)};
	return verdict->matches;
}

static inline void place(struct calls *calls, struct open_call *call,
			 const struct open_call *parent)
{
	bool inherits = parent && parent->under_root;

	call->under_root =
		inherits || !calls->model->options.root || is_root(calls, call->function);
	call->depth = inherits ? parent->depth + 1 : 0;
}

static inline bool is_shown(const struct calls *calls, const struct open_call *call)
{
	return call->under_root &&
	       (!calls->model->options.depth || call->depth < calls->model->options.depth);
}

static void tell_watcher(struct calls *calls, struct open_call *call, const struct ktr_event *event,
			 const struct ktr_span *span, bool had_start)
{
	calls->watch(calls->watch_context,
		     &(struct call_step){call->function, call->opening.task, event, call->depth,
					 is_shown(calls, call), span, had_start, &call->memo});
}

static void add_split(struct ktr_split *sum, struct ktr_split more, int sign)
{
	sum->irq_ns += sign * more.irq_ns;
	sum->runqueue_ns += sign * more.runqueue_ns;
	sum->sleeping_ns += sign * more.sleeping_ns;
}

/* The parts are timed by the trace's clock and the whole perhaps by another: make them add up. */
static struct ktr_split fit_split(struct ktr_split split, uint64_t whole)
{
	whole -= split.sleeping_ns = MIN(split.sleeping_ns, whole);
	whole -= split.runqueue_ns = MIN(split.runqueue_ns, whole);
	whole -= split.irq_ns = MIN(split.irq_ns, whole);
	split.running_ns = whole;
	return split;
}

/* Tells the calls around one that has left its stack how much of their time it accounts for. */
static inline void credit_callers(struct call_stack *stack, struct open_call *parent,
				  const struct open_call *call, const struct ktr_span *span,
				  struct ktr_split split)
{
	if (parent && parent->opening.ts <= span->start_ns)
		parent->children_ns += span->is_paired ? span->duration_ns : call->children_ns;
	for (size_t i = stack->count; i--;) {
		struct open_call *outer = &stack->items[i];

		if (outer->function == call->function) {
			outer->recursion_ns +=
				span->is_paired ? span->duration_ns : call->recursion_ns;
			add_split(&outer->recursion, span->is_paired ? split : call->recursion, 1);
			break;
		}
	}
}

/* `call` is off its stack, and `span` is filled in and timed. Returns its own time. */
static uint64_t finish_call(struct calls *calls, struct call_stack *stack, enum level level,
			    struct open_call *call, const struct ktr_event *end,
			    struct ktr_span *span, bool had_start)
{
	struct model *model = calls->model;
	struct open_call *parent = enclosing(span->task, stack, level);
	struct ktr_split split = {0};
	struct ktr_call details = {
		.function = call->function,
		.caller = parent ? parent->function : NULL,
		.self_ns = span->duration_ns - MIN(call->children_ns, span->duration_ns),
		.own_ns = span->duration_ns - MIN(call->recursion_ns, span->duration_ns),
		.has_split = had_start && timeline_follows(model, span->task),
		.depth = call->depth,
	};

	if (details.has_split) {
		split = timeline_clock(model, span->task);
		add_split(&split, call->clock, -1);
		details.split = split;
		add_split(&details.split, call->recursion, -1);
		details.split = fit_split(details.split, details.own_ns);
	}
	credit_callers(stack, parent, call, span, split);
	span->name = call->function->name;
	span->identity = call->function;
	span->call = &details;
	if (unlikely(model->options.by_object))
		span->label = call->function->object;
	if (unlikely(calls->watch))
		tell_watcher(calls, call, end, span, had_start);
	calls->ending_in = stack;
	calls->ending_level = level;
	if (is_shown(calls, call))
		span_emit(model, calls->audience, &call->opening, span);
	span->call = NULL;
	return details.own_ns;
}

static void cut_above(struct calls *calls, struct call_stack *stack, enum level level, size_t count)
{
	while (stack->count > count) {
		struct open_call *call = &stack->items[--stack->count];
		struct ktr_span span = {0};

		span_fill(calls->model, &call->opening, NULL, &span);
		finish_call(calls, stack, level, call, NULL, &span, true);
	}
}

static void enter(const struct edge *edge, struct call_stack *stack, const struct ktr_event *event,
		  const struct ktr_function *function, uint64_t position)
{
	struct calls *calls = edge->calls;

	if (unlikely(stack->count == DEEPEST_NESTING))
		cut_above(calls, stack, edge->level, 0);
	struct open_call entered = {.function = function, .position = position};

	if (event->task->schedule)
		entered.clock = timeline_clock(calls->model, event->task);
	span_open(&entered.opening, event);
	place(calls, &entered, enclosing(event->task, stack, edge->level));
	if (unlikely(calls->watch))
		tell_watcher(calls, &entered, event, NULL, true);
	if (likely(stack->count < stack->capacity))
		stack->items[stack->count++] = entered;
	else
		*arena_push(calls->model->arena, stack) = entered;
}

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

static void on_graph_entry(void *context, const struct ktr_event *event)
{
	const struct edge *edge = context;
	struct call_stack *stack = &stacks_of(event->model, event->task)->levels[LEVEL_GRAPH];
	uint64_t depth = graph_depth(edge, event);

	cut_above(edge->calls, stack, LEVEL_GRAPH, count_shallower(stack, depth));
	enter(edge, stack, event, kernel_function_at(event->model, number_in(event, edge->address)),
	      depth);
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

static void adopt_orphans(const struct call_stacks *stacks, struct open_call *call)
{
	for (size_t i = stacks->orphans.count;
	     i-- && stacks->orphans.items[i].position > call->position;) {
		const struct orphan *orphan = &stacks->orphans.items[i];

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
	place(edge->calls, &call, enclosing(event->task, stack, LEVEL_GRAPH));
	if (!event->model->options.root && !stack->count)
		call.depth += MIN(call.position, DEEPEST_NESTING);
	adopt_orphans(stacks, &call);
	uint64_t own_ns = finish_call(edge->calls, stack, LEVEL_GRAPH, &call, event, &span, false);

	if (!call.position || !span.is_paired || stacks->orphans.count == MOST_ORPHANS)
		stacks->orphans.count = 0;
	if (call.position && span.is_paired)
		*arena_push(event->model->arena, &stacks->orphans) =
			(struct orphan){call.function, call.position, span.duration_ns, own_ns};
}

static void on_graph_exit(void *context, const struct ktr_event *event)
{
	const struct edge *edge = context;
	struct call_stack *stack = &stacks_of(event->model, event->task)->levels[LEVEL_GRAPH];
	const struct ktr_function *function =
		kernel_function_at(event->model, number_in(event, edge->address));
	uint64_t depth = graph_depth(edge, event);
	size_t below = count_shallower(stack, depth);
	bool matches = below < stack->count && stack->items[below].position == depth &&
		       stack->items[below].function == function;

	cut_above(edge->calls, stack, LEVEL_GRAPH, below + matches);
	if (unlikely(!matches)) {
		leave_without_entry(edge, event,
				    (struct open_call){.function = function, .position = depth});
		return;
	}
	struct open_call *call = &stack->items[--stack->count];
	struct ktr_span span = {0};

	span_fill(event->model, &call->opening, event, &span);
	time_by_exit(edge, event, true, &span);
	finish_call(edge->calls, stack, LEVEL_GRAPH, call, event, &span, true);
}

/* A goroutine moves between threads, and takes its calls along. */
static struct call_stack *probe_stack(const struct edge *edge, const struct ktr_event *event)
{
	struct call_stacks *stacks = stacks_of(event->model, event->task);

	if (!edge->fiber)
		return &stacks->levels[edge->level];
	uint64_t key = number_in(event, edge->fiber) ^ (uint64_t)event->item.task->tgid << 42;

	return arena_map_at(event->model->arena, edge->calls->fibers, key,
			    sizeof(struct call_stack));
}

static void on_probe_entry(void *context, const struct ktr_event *event)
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
	cut_above(edge->calls, stack, edge->level, count);
	enter(edge, stack, event, edge->function, pointer);
}

static void on_probe_return(void *context, const struct ktr_event *event)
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
			cut_above(edge->calls, stack, edge->level, i + 1);
			call = &stack->items[--stack->count];
		}
	}
	if (call == &lone)
		place(edge->calls, call, enclosing(event->task, stack, edge->level));
	span_fill(event->model, &call->opening, event, &span);
	finish_call(edge->calls, stack, edge->level, call, event, &span, call != &lone);
}

static void on_hit(void *context, const struct ktr_event *event)
{
	const struct edge *edge = context;
	struct model *model = event->model;
	struct ktr_hit hit = {edge->function, NULL, event};

	if (!edge->calls->hit_listeners.count ||
	    !selects_item(&model->stream->selector, &event->item))
		return;
	if (!hit.function) {
		uint64_t return_address = number_in(event, edge->caller);

		hit.function = kernel_function_at(model, number_in(event, edge->address));
		hit.caller = return_address ? kernel_function_at(model, return_address) : NULL;
	}
	hit.label = model->options.by_object ? hit.function->object : spans_label(event);
	array_each (listener, &edge->calls->hit_listeners)
		listener->handle(listener->context, &hit);
}

static void finish(void *context)
{
	struct calls *calls = context;

	array_each (task, &calls->model->tasks)
		for (enum level level = LEVELS; *task && (*task)->calls && level--;)
			cut_above(calls, &(*task)->calls->levels[level], level, 0);
	map_each (slot, calls->fibers)
		cut_above(calls, slot->value, LEVEL_UPROBE, 0);
}

static const struct ktr_function *function_of_probe(struct calls *calls,
						    const struct probe_note *probe)
{
	struct arena *arena = calls->model->arena;
	const struct ktr_function **function =
		arena_map_at(arena, calls->sites, probe->site, sizeof(*function));
	const char *slash = strrchr(probe->object, '/');
	const char *object = slash ? slash + 1 : probe->object;

	if (!probe->is_user)
		object = arena_format(arena, "[%s]", *object ? object : "kernel");
	if (!*function)
		*function = new_function(calls->model,
					 (struct ktr_function){probe->function, object,
							       probe->is_user ? probe->object : "",
							       probe->file, probe->line, 0,
							       probe->address, !probe->is_user});
	return *function;
}

static event_handler *handler_for(const struct model *model, const struct format *format)
{
	static event_handler *const by_role[] = {[PROBE_POINT] = on_hit,
						 [PROBE_ENTRY] = on_probe_entry,
						 [PROBE_RETURN] = on_probe_return};
	const struct probe_note *probe = map_get(&model->meta->probes, format->id);

	if (probe)
		return by_role[probe->role];
	if (strcmp(format->system, "ftrace") != 0)
		return NULL;
	if (!strcmp(format->name, "funcgraph_entry") ||
	    !strcmp(format->name, "fgraph_retaddr_entry"))
		return on_graph_entry;
	if (!strcmp(format->name, "funcgraph_exit"))
		return on_graph_exit;
	return strcmp(format->name, "function") ? NULL : on_hit;
}

bool calls_are_made_of(const struct model *model, const struct format *format)
{
	event_handler *handler = handler_for(model, format);

	return handler && handler != on_hit;
}

static struct edge edge_of(struct calls *calls, const struct format *format)
{
	const struct probe_note *probe = map_get(&calls->model->meta->probes, format->id);

	if (probe)
		return (struct edge){calls, probe->is_user ? LEVEL_UPROBE : LEVEL_KPROBE,
				     function_of_probe(calls, probe),
				     .position = format_field(format, PROBE_FIELD_STACK),
				     .fiber = format_field(format, PROBE_FIELD_FIBER)};
	return (struct edge){
		calls,
		LEVEL_GRAPH,
		.address = format_field(format, strcmp(format->name, "function") ? "func" : "ip"),
		.caller = format_field(format, "parent_ip"),
		.position = format_field(format, "depth"),
		.call_time = format_field(format, "calltime"),
		.return_time = format_field(format, "rettime")};
}

void calls_start(struct model *model)
{
	struct arena *arena = model->arena;

	if (model->calls)
		return;
	struct calls *calls = model->calls = arena_new(arena, struct calls);

	*calls = (struct calls){model,
				spans_audience(model, SPAN_CALL),
				.sites = arena_map(arena),
				.fibers = arena_map(arena),
				.roots = arena_map(arena),
				.is_nanoseconds = clock_is_nanoseconds(meta_clock(model->meta))};
	timeline_start(model);
	irqs_start(model);
	array_each (format, &model->meta->catalog.formats) {
		event_handler *handler = handler_for(model, *format);
		struct edge *edge = handler ? arena_new(arena, struct edge) : NULL;

		if (edge) {
			*edge = edge_of(calls, *format);
			model_listen(model, *format, handler, edge);
		}
	}
	model_at_end(model, finish, calls);
}

void calls_watch(struct model *model, void (*watch)(void *context, const struct call_step *step),
		 void *context)
{
	calls_start(model);
	model->calls->watch = watch;
	model->calls->watch_context = context;
}

void calls_listen_for_hits(struct model *model,
			   void (*handle)(void *context, const struct ktr_hit *hit), void *context)
{
	calls_start(model);
	*arena_push(model->arena, &model->calls->hit_listeners) =
		(struct hit_listener){handle, context};
}

size_t calls_around(const struct model *model, const struct ktr_task *task,
		    const struct ktr_function **callers, size_t most)
{
	const struct call_stack *stack = model->calls->ending_in;
	size_t count = 0;

	for (enum level level = model->calls->ending_level;;
	     stack = &task->calls->levels[--level]) {
		for (size_t i = stack->count; i-- && count < most;)
			callers[count++] = stack->items[i].function;
		if (!level)
			return count;
	}
}

bool calls_depth_of(struct model *model, const struct ktr_task *task, uint32_t *depth)
{
	const struct open_call *call =
		task->calls ? enclosing(task, &task->calls->levels[LEVEL_GRAPH], LEVEL_GRAPH)
			    : NULL;
	bool is_within = call && call->under_root;

	*depth = is_within ? call->depth + 1 : 0;
	if (model->options.depth)
		*depth = MIN(*depth, model->options.depth);
	return is_within || !model->options.root;
}
