#include "model/calls/calls.h"

#include <fnmatch.h>

#include "model/calls/state.h"
#include "model/labels.h"
#include "model/stacks/reading.h"

struct call_stacks *call_stacks_new(struct model *model, const struct ktr_task *task)
{
	struct call_stacks *stacks = thread_new(model, task, struct call_stacks);

	for (enum level level = 0; level < LEVELS; level++)
		stacks->levels[level].level = level;
	return task->thread->calls = stacks;
}

/* The innermost open call of this stack, or else of a way of tracing that lies around it. */
static inline struct open_call *enclosing(const struct ktr_task *task,
					  const struct call_stack *stack)
{
	struct open_call *call = top_of(stack);

	for (enum level level = stack->level; !call && level--;)
		call = top_of(&task->thread->calls->levels[level]);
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

void call_place(struct calls *calls, struct open_call *call, const struct ktr_task *task,
		const struct call_stack *stack)
{
	const struct model_options *options = &calls->model->options;
	const struct open_call *parent = enclosing(task, stack);
	bool inherits = parent && parent->under_root;

	call->lineage =
		(parent && stack->count ? parent->lineage : 0) | lineage_bit(call->function);
	call->under_root = inherits || !options->root || is_root(calls, call->function);
	call->depth = inherits ? parent->depth + 1 : 0;
	/* The kernel knows of the calls whose entries the trace lacks. */
	if (stack->level == LEVEL_GRAPH && !stack->count && !options->root)
		call->depth += MIN(call->position, DEEPEST_NESTING);
	call->is_shown = call->under_root && (!options->depth || call->depth < options->depth);
}

static void tell_watcher(struct calls *calls, struct open_call *call, const struct ktr_event *event,
			 const struct ktr_span *span, bool had_start)
{
	calls->watch(calls->watch_context,
		     &(struct call_step){call->function, call->opening.task, event, call->depth,
					 call->is_shown, span, had_start, &call->memo,
					 event && event->item.format == calls->filtered});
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

/* Time that has been counted for a function must not be again, for a call of it further out. */
static inline void credit_recursion(struct call_stack *stack, const struct open_call *call,
				    uint64_t counted_ns, uint64_t tracing_ns,
				    struct ktr_split split)
{
	for (size_t i = stack->count;
	     i-- && stack->items[i].lineage & lineage_bit(call->function);) {
		struct open_call *outer = &stack->items[i];

		/* With another label, it is counted in another row. */
		if (outer->function == call->function &&
		    outer->opening.label == call->opening.label) {
			outer->recursion_ns += counted_ns;
			outer->recursion_tracing_ns += tracing_ns;
			add_split(&outer->recursion, split, 1);
			break;
		}
	}
}

/* With the option nosleep-time, an exit states only the time on the CPU. No file says that it was.
 */
static struct ktr_split split_of(struct calls *calls, const struct open_call *call,
				 const struct ktr_span *span)
{
	struct ktr_split split = timeline_clock(calls->model, span->task);
	uint64_t elapsed = calls->model->now - span->start_ns;

	add_split(&split, call->clock, -1);
	uint64_t away = split.runqueue_ns + split.sleeping_ns;

	if (!away || !span->is_paired || calls->ending_in->level != LEVEL_GRAPH)
		return split;
	calls->away_ns += away;
	calls->omitted_ns += MIN(elapsed - MIN(span->duration_ns, elapsed), away);
	if (calls->omitted_ns > calls->away_ns / 2)
		split.runqueue_ns = split.sleeping_ns = 0;
	return split;
}

uint64_t call_finish(struct calls *calls, struct call_stack *stack, struct open_call *call,
		     const struct ktr_event *end, struct ktr_span *span, bool had_start)
{
	struct model *model = calls->model;
	struct open_call *parent = enclosing(span->task, stack);
	struct ktr_split split = {0};
	bool is_of_goroutine = had_start && !call->opening.is_own;
	struct ktr_call details = {
		.function = call->function,
		.caller = parent ? parent->function : NULL,
		.self_ns = span->duration_ns - MIN(call->children_ns, span->duration_ns),
		.own_ns = span->duration_ns - MIN(call->recursion_ns, span->duration_ns),
		.has_split = calls->has_switches && had_start && !is_of_goroutine &&
			     timeline_follows(model, span->task),
		.depth = call->depth,
		.is_of_goroutine = is_of_goroutine,
	};

	calls->ending_in = stack;
	if (!(span->is_paired && had_start) && span->task->thread)
		call_stacks_of(model, span->task)->cut_at = model->now;
	if (details.has_split) {
		details.split = split = split_of(calls, call, span);
		add_split(&details.split, call->recursion, -1);
		details.split = fit_split(details.split, details.own_ns);
	}
	call_set_overhead(&details, call, span->duration_ns);
	if (parent && parent->opening.ts <= span->start_ns) {
		parent->children_ns += span->is_paired ? span->duration_ns : call->children_ns;
		parent->tracing_ns += call->tracing_ns + call->cost.ns;
	}
	span->name = call->function->name;
	span->identity = call->function;
	span->call = &details;
	span->label = label_with_object(model, span->label, call->function->object);
	if (unlikely(calls->watch))
		tell_watcher(calls, call, end, span, had_start);
	bool is_counted = call->is_shown &&
			  span_emit(model, calls->audience, &call->opening, span) &&
			  span->is_paired;

	credit_recursion(stack, call, is_counted ? span->duration_ns : call->recursion_ns,
			 is_counted ? details.overhead_ns : call->recursion_tracing_ns,
			 is_counted ? split : call->recursion);
	span->call = NULL;
	return is_counted ? details.own_ns : 0;
}

void calls_cut_above(struct calls *calls, struct call_stack *stack, size_t count)
{
	while (stack->count > count) {
		struct open_call *call = &stack->items[--stack->count];
		struct ktr_span span = {0};

		span_fill(calls->model, &call->opening, NULL, &span);
		call_finish(calls, stack, call, NULL, &span, true);
	}
}

/* After a loss where the task was, or where it is, its open calls may long have returned. */
static inline bool is_stale(const struct call_stack *stack, const struct ktr_event *event)
{
	const struct open_call *top = top_of(stack);

	return top && unlikely(!model_intact_since(event->model, top->opening.ts)) &&
	       (!model_cpu_intact_since(event->model, top->opening.cpu, top->opening.ts) ||
		!model_cpu_intact_since(event->model, event->item.cpu, top->opening.ts)) &&
	       !timeline_saw_all_of(&top->opening, event);
}

struct open_call *call_enter_any(struct calls *calls, struct call_stack *stack,
				 const struct ktr_event *event, const struct ktr_function *function,
				 uint64_t position)
{
	if (unlikely(stack->count == DEEPEST_NESTING) || is_stale(stack, event))
		calls_cut_above(calls, stack, 0);
	struct open_call *call = arena_push(calls->model->arena, stack);

	stack->count--;
	call->function = function;
	call->position = position;
	call->clock = timeline_clock(calls->model, event->task);
	if (stack->level == LEVEL_GRAPH)
		call->cost = calls->graph_cost;
	span_open_own(&call->opening, event);
	call_place(calls, call, event->task, stack);
	if (unlikely(calls->watch))
		tell_watcher(calls, call, event, NULL, true);
	stack->count++;
	return call;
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
	hit.label = label_with_object(model, spans_label(event), hit.function->object);
	for (uint16_t left = edge->repeats ? number_in(event, edge->repeats) : 1; left; left--)
		array_each (listener, &edge->calls->hit_listeners)
			listener->handle(listener->context, &hit);
}

static void retire(void *context, struct ktr_task *task)
{
	struct calls *calls = context;
	struct call_stacks *stacks = task->thread->calls;

	if (!stacks)
		return;
	for (enum level level = LEVELS; level--;) {
		calls_cut_above(calls, &stacks->levels[level], 0);
		arena_drop(calls->model->arena, &stacks->levels[level]);
	}
	arena_drop(calls->model->arena, &stacks->orphans);
}

static void finish(void *context)
{
	struct calls *calls = context;

	map_each (slot, calls->fibers)
		calls_cut_above(calls, slot->value, 0);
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
						 [PROBE_ENTRY] = calls_on_probe_entry,
						 [PROBE_RETURN] = calls_on_probe_return};
	const struct probe_note *probe = map_get(&model->meta->probes, format->id);

	if (probe)
		return by_role[probe->role];
	if (strcmp(format->system, "ftrace") != 0)
		return NULL;
	if (!strcmp(format->name, "funcgraph_entry") ||
	    !strcmp(format->name, "fgraph_retaddr_entry"))
		return calls_on_graph_entry;
	if (!strcmp(format->name, "funcgraph_exit"))
		return calls_on_graph_exit;
	return !strcmp(format->name, "function") || !strcmp(format->name, "func_repeats") ? on_hit
											  : NULL;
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
		.address = format_field(format, format_field(format, "ip") ? "ip" : "func"),
		.repeats = format_field(format, "count"),
		.caller = format_field(format, "parent_ip"),
		.position = format_field(format, "depth"),
		.call_time = format_field(format, "calltime"),
		.return_time = format_field(format, "rettime")};
}

static struct event_cost cost_of(const struct model *model, const struct format *format)
{
	const struct event_cost *cost = format ? map_get(&model->meta->costs, format->id) : NULL;

	return cost ? *cost : (struct event_cost){0};
}

static void charge_open_call(void *context, const struct ktr_event *event)
{
	const struct call_stacks *stacks = event->task->thread->calls;
	struct open_call *call =
		stacks ? enclosing(event->task, &stacks->levels[LEVEL_GRAPH]) : NULL;

	if (call)
		call->tracing_ns += ((const struct event_cost *)context)->ns;
}

bool calls_have_costs(const struct model *model)
{
	array_each (format, &model->meta->catalog.formats)
		if (calls_are_made_of(model, *format) && cost_of(model, *format).ns)
			return true;
	return false;
}

/* Every other event within a call makes it longer too. */
static void follow_costs(struct calls *calls)
{
	struct model *model = calls->model;

	if (!calls_have_costs(model))
		return;
	calls->graph_cost = cost_of(model, model_format(model, "ftrace:funcgraph_exit"));
	calls->graph_cost.ns += cost_of(model, model_format(model, "ftrace:funcgraph_entry")).ns;
	array_each (format, &model->meta->catalog.formats) {
		struct event_cost *cost = map_get(&model->meta->costs, (*format)->id);

		if (cost && !calls_are_made_of(model, *format))
			model_listen(model, *format, charge_open_call, cost);
	}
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
				.is_nanoseconds = clock_is_nanoseconds(meta_clock(model->meta)),
				.is_plain = model->selects_all && !model->options.root &&
					    !model->options.depth && !model->options.by.has_object};
	timeline_start(model);
	calls->audience->plain.call = &calls->plain;
	calls->has_switches = model_format(model, "sched:sched_switch");
	irqs_start(model);
	array_each (format, &model->meta->catalog.formats) {
		event_handler *handler = handler_for(model, *format);
		struct edge *edge = handler ? arena_new(arena, struct edge) : NULL;

		if (edge) {
			*edge = edge_of(calls, *format);
			edge->usual = graph_layout_of(edge);
			edge->cost = cost_of(model, *format);
			model_listen(model, *format, handler, edge);
		}
		if (handler == calls_on_probe_return)
			calls_await_withdrawals(edge, *format);
	}
	follow_costs(calls);
	model_at_retirement(model, retire, calls);
	model_at_end(model, finish, calls);
}

void calls_watch(struct model *model, void (*watch)(void *context, const struct call_step *step),
		 void *context)
{
	calls_start(model);
	model->calls->is_plain = false;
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

	for (enum level level = stack->level;; stack = &task->thread->calls->levels[--level]) {
		for (size_t i = stack->count; i-- && count < most;)
			callers[count++] = stack->items[i].function;
		if (!level)
			return count;
	}
}

const struct ktr_function *calls_innermost(const struct ktr_task *task, bool has_left_cpu)
{
	for (enum level level = LEVELS; task->thread->calls && level--;) {
		const struct call_stack *stack = &task->thread->calls->levels[level];

		for (size_t i = stack->count; i--;)
			if (!has_left_cpu || !is_scheduler(stack->items[i].function))
				return stack->items[i].function;
	}
	return NULL;
}

bool calls_depth_of(struct model *model, const struct ktr_task *task, uint32_t *depth)
{
	const struct call_stacks *stacks = task->thread->calls;
	const struct open_call *call =
		stacks ? enclosing(task, &stacks->levels[LEVEL_GRAPH]) : NULL;
	bool is_within = call && call->under_root;

	*depth = is_within ? call->depth + 1 : 0;
	if (model->options.depth)
		*depth = MIN(*depth, model->options.depth);
	return is_within || !model->options.root;
}
