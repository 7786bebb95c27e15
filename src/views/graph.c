/*
 * Turns calls into rows of the call graph. Each thread's rows are held until its outermost call
 * ends, so that a tree is shown in one piece, and a call that proves too short can be taken back.
 */
#include "views/graph.h"

#include "model/calls/calls.h"
#include "model/recorded.h"
#include "views/call_text.h"
#include "views/listing/lister.h"

#define MOST_HELD_ROWS 16384
#define CALL_EVENTS "ftrace:funcgraph_*,probes"
#define NO_TEXT SIZE_MAX

struct held_row {
	struct graph_row row;
	size_t arguments, result; /* offsets in the thread's texts */
	bool is_taken_back;
};

struct started_call {
	uint64_t ts;
	enum graph_context context;
};

struct held_rows {
	ARRAY(struct held_row) rows;
	struct buffer texts;
	uint64_t released;                 /* rows before these */
	ARRAY(struct started_call) starts; /* of its open calls */
};

struct graph {
	struct analysis *analysis;
	struct model *model;
	struct graph_sink *sink;
	bool is_live, shows_overhead;
	struct lister lister;
	struct map threads;  /* by task number */
	bool *is_call_event; /* by event id */
};

static struct held_rows *thread_of(struct graph *graph, const struct ktr_task *task)
{
	struct held_rows *thread = map_obtain(&graph->threads, task->number, sizeof(*thread));

	arena_require(graph->model->arena, thread);
	return thread;
}

static void send_row(struct graph *graph, struct graph_row *row)
{
	struct analysis *analysis = graph->analysis;

	row->shows_overhead = graph->shows_overhead;
	analysis->has_stopped = analysis->has_stopped || !graph->sink->row(graph->sink, row);
}

static void send_held(struct graph *graph, const struct held_rows *thread, struct held_row *held)
{
	arena_require(graph->model->arena, !thread->texts.failed);
	held->row.arguments =
		held->arguments == NO_TEXT ? NULL : thread->texts.data + held->arguments;
	held->row.result = held->result == NO_TEXT ? NULL : thread->texts.data + held->result;
	send_row(graph, &held->row);
}

static void release(struct graph *graph, struct held_rows *thread)
{
	array_each (held, &thread->rows)
		if (!held->is_taken_back)
			send_held(graph, thread, held);
	thread->released += thread->rows.count;
	thread->rows.count = thread->texts.size = 0;
}

/* Many rows are not held on to, once no open call can prove too short any more. */
static void release_if_due(struct graph *graph, struct held_rows *thread)
{
	const struct model *model = graph->model;

	if (!thread->starts.count ||
	    (thread->rows.count > MOST_HELD_ROWS &&
	     model->now - thread->starts.items[thread->starts.count - 1].ts >=
		     model->options.min_ns))
		release(graph, thread);
}

/* What runs as an interrupt ends has no flag, and goes by the call around it. */
static enum graph_context context_in(const struct held_rows *thread, const struct ktr_event *event)
{
	uint32_t flags = event ? context_of(event) : 0;

	if (flags)
		return flags & FLAG_NMI       ? GRAPH_IN_NMI
		       : flags & FLAG_HARDIRQ ? GRAPH_IN_HARDIRQ
					      : GRAPH_IN_SOFTIRQ;
	return thread->starts.count ? thread->starts.items[thread->starts.count - 1].context
				    : GRAPH_IN_TASK;
}

static bool is_hidden(const struct model *model, enum graph_context context)
{
	static const uint8_t flags[] = {[GRAPH_IN_SOFTIRQ] = FLAG_SOFTIRQ,
					[GRAPH_IN_HARDIRQ] = FLAG_HARDIRQ,
					[GRAPH_IN_NMI] = FLAG_NMI};

	return model->stream->selector.asked->hidden_contexts & flags[context];
}

static struct held_row *hold(struct graph *graph, struct held_rows *thread, enum graph_kind kind,
			     const struct ktr_task *task, uint32_t depth)
{
	struct held_row *held = array_push(&thread->rows);

	arena_require(graph->model->arena, held);
	*held = (struct held_row){
		{kind, graph->model->now, graph->model->now, 0, depth, task->pid, task->comm},
		NO_TEXT,
		NO_TEXT};
	return held;
}

static size_t keep_text(struct held_rows *thread, const struct ktr_event *event,
			void (*describe)(const struct ktr_event *event, struct buffer *out))
{
	size_t start = thread->texts.size;

	if (event)
		describe(event, &thread->texts);
	if (thread->texts.size == start)
		return NO_TEXT;
	buffer_add_char(&thread->texts, '\0');
	return start;
}

static void start_call(struct graph *graph, const struct call_step *step)
{
	struct held_rows *thread = thread_of(graph, step->task);
	struct held_row *held = hold(graph, thread, GRAPH_ENTER, step->task, step->depth);

	held->row.cpu = step->event->item.cpu;
	held->row.name = step->function->name;
	held->row.object = step->function->object;
	held->arguments = keep_text(thread, step->event, describe_arguments);
	held->row.context = context_in(thread, step->event);
	held->is_taken_back = is_hidden(graph->model, held->row.context);
	*step->memo = thread->released + thread->rows.count;
	arena_require(graph->model->arena,
		      array_add(&thread->starts,
				(struct started_call){graph->model->now, held->row.context}));
}

static bool is_wanted(const struct model *model, const struct call_step *step)
{
	const struct selector *selector = &model->stream->selector;
	const struct ktr_span *span = step->span;

	return (span->is_paired ? span->duration_ns : model->now - span->start_ns) >=
		       model->options.min_ns &&
	       model->now >= selector->from && span->start_ns <= selector->to &&
	       selects_task(selector, step->task) && selects_cpu(selector, span->cpu);
}

static void sum_up(struct held_row *held, const struct call_step *step, size_t result)
{
	const struct ktr_span *span = step->span;

	held->row.ts = span->start_ns;
	held->row.name = step->function->name;
	held->row.object = step->function->object;
	held->row.is_cut = !span->is_paired;
	held->row.duration_ns = span->duration_ns;
	held->row.self_ns = span->call->self_ns;
	held->row.has_overhead = span->is_paired && span->call->has_overhead;
	held->row.overhead_ns = span->call->overhead_ns;
	held->result = result;
}

/* The row of the call's start, if it is still held. */
static struct held_row *start_of(struct held_rows *thread, const struct call_step *step)
{
	uint64_t place = step->had_start ? *step->memo : 0;

	if (place <= thread->released || place - thread->released > thread->rows.count)
		return NULL;
	struct held_row *held = &thread->rows.items[place - thread->released - 1];

	return held->row.kind == GRAPH_ENTER && held->row.name == step->function->name ? held
										       : NULL;
}

/* The rows within it stay. */
static void hide(struct held_row *start)
{
	start->row.kind = GRAPH_LEAF;
	start->is_taken_back = true;
}

/* Another call that is still open keeps its start, and all that comes after it. */
static void take_back(struct held_rows *thread, struct held_row *start)
{
	for (const struct held_row *held = start + 1;
	     held < thread->rows.items + thread->rows.count; held++) {
		if (held->row.kind == GRAPH_ENTER && !held->row.sums_up) {
			hide(start);
			return;
		}
	}
	thread->rows.count = start - thread->rows.items;
}

/* Soft interrupts that ran within it may stay. */
static void leave_out(struct held_rows *thread, struct held_row *start)
{
	if (start == &thread->rows.items[thread->rows.count - 1])
		thread->rows.count--;
	else
		hide(start);
}

static void close_rows(struct graph *graph, struct held_rows *thread, struct held_row *start,
		       const struct call_step *step, enum graph_context context)
{
	size_t result = keep_text(thread, step->event, describe_result);

	if (start) {
		sum_up(start, step, result);
		start->row.sums_up = true;
	}
	if (start && start == &thread->rows.items[thread->rows.count - 1]) {
		start->row.kind = GRAPH_LEAF;
		return;
	}
	bool has_start = start;
	struct held_row *end = hold(graph, thread, GRAPH_LEAVE, step->task, step->depth);

	sum_up(end, step, result);
	end->row.context = context;
	end->row.cpu = step->event ? step->event->item.cpu : step->span->cpu;
	end->row.sums_up = end->row.stands_alone = !has_start;
}

static void send_at_once(struct graph *graph, struct held_rows *thread, struct held_row *start,
			 const struct call_step *step)
{
	if (!start)
		return;
	if (step->is_withdrawn) {
		take_back(thread, start);
		return;
	}
	sum_up(start, step, keep_text(thread, step->event, describe_result));
	start->row.kind = GRAPH_LEAF;
	send_held(graph, thread, start);
	if (start->arguments != NO_TEXT && start == &thread->rows.items[thread->rows.count - 1])
		thread->texts.size = start->arguments;
	take_back(thread, start);
}

static void end_call(struct graph *graph, const struct call_step *step)
{
	struct held_rows *thread = thread_of(graph, step->task);
	struct held_row *start = start_of(thread, step);
	enum graph_context context = context_in(thread, NULL);

	thread->starts.count -= step->had_start && thread->starts.count;
	/* The call that enters an interrupt has the flag only at its end. */
	if (!context || !step->had_start)
		context = context_in(thread, step->event);
	if (start)
		start->row.context = context;
	if (graph->is_live) {
		send_at_once(graph, thread, start, step);
		if (!thread->starts.count)
			thread->rows.count = thread->texts.size = 0;
		return;
	}
	if (step->is_withdrawn && start)
		hide(start);
	else if (is_hidden(graph->model, context) && start)
		leave_out(thread, start);
	else if (!is_hidden(graph->model, context) &&
		 (is_wanted(graph->model, step) || (step->had_start && !start)))
		close_rows(graph, thread, start, step, context);
	else if (start)
		take_back(thread, start);
	release_if_due(graph, thread);
}

static void on_step(void *context, const struct call_step *step)
{
	if (step->is_shown)
		(step->span ? end_call : start_call)(context, step);
}

static void on_hit(void *context, const struct ktr_hit *hit)
{
	struct graph *graph = context;
	struct held_rows *thread = thread_of(graph, hit->event->task);
	size_t texts_size = thread->texts.size;
	struct held_row *held = hold(graph, thread, GRAPH_HIT, hit->event->task, 0);

	calls_depth_of(graph->model, hit->event->task, &held->row.depth);
	held->row.cpu = hit->event->item.cpu;
	held->row.context = context_in(thread, hit->event);
	held->row.name = hit->function->name;
	held->arguments = keep_text(thread, hit->event, describe_arguments);
	send_held(graph, thread, held);
	thread->rows.count--;
	thread->texts.size = texts_size;
}

/* Some events cover the machine although the calls are a command's. */
static bool is_of_bystander(const struct ktr_event *event)
{
	return !event->task->thread->calls && model_has_pid_filter(event->model) &&
	       !model_covers(event->model, event->task);
}

static void on_event(void *context, const struct ktr_event *event)
{
	struct graph *graph = context;
	struct listing_row listed;
	uint32_t depth;

	if (graph->is_call_event[event->item.record.kind] ||
	    !selects_item(&graph->model->stream->selector, &event->item) ||
	    !calls_depth_of(graph->model, event->task, &depth))
		return;
	struct held_rows *thread = thread_of(graph, event->task);

	if (!thread->starts.count && (graph->model->options.min_ns || is_of_bystander(event)))
		return;
	struct held_row *held = hold(graph, thread, GRAPH_EVENT, event->task, depth);

	arena_require(graph->model->arena,
		      lister_describe(&graph->lister, &event->item, LISTING_TEXT, &listed));
	held->row.cpu = event->item.cpu;
	held->row.context = context_in(thread, event);
	held->row.name = listed.label;
	held->arguments = thread->texts.size;
	for (size_t i = 0; i < listed.text.size; i++)
		if (!listed.is_multiline || listed.text.data[i] != '\n')
			buffer_add_char(&thread->texts, listed.text.data[i]);
	buffer_add_char(&thread->texts, '\0');
	release_if_due(graph, thread);
}

static void on_hole(void *context, const struct ktr_event *event)
{
	struct graph *graph = context;
	const struct item *item = &event->item;
	struct listing_row listed;

	if (item->type != ITEM_LOSS)
		return;
	lister_describe(&graph->lister, item, LISTING_TEXT, &listed);
	if (selects_item(&graph->model->stream->selector, item))
		send_row(graph, &(struct graph_row){GRAPH_LOSS, .loss = &listed});
}

static __attribute__((noreturn)) void refuse(struct model *model)
{
	fail(model->arena->err,
	     "the trace has no calls to draw a graph of\n"
	     "Record with: ktr record -p function_graph, -g FUNC, --kprobe or --uprobe");
	arena_escape(model->arena);
}

static void finish(void *context)
{
	struct graph *graph = context;

	map_each (slot, &graph->threads)
		if (!graph->is_live)
			release(graph, slot->value);
	if (!graph->is_live && !trace_has(graph->model, CALL_EVENTS, true))
		refuse(graph->model);
}

static void start(struct analysis *analysis, bool is_live)
{
	struct model *model = &analysis->model;
	struct graph *graph = analysis->drawing.state = arena_new(model->arena, struct graph);

	*graph = (struct graph){analysis, model, analysis->drawing.sink, is_live,
				.is_call_event = arena_alloc(model->arena, RECORD_LOSS)};
	if (!trace_has(model, CALL_EVENTS, false))
		refuse(model);
	if (lister_init(&graph->lister, model->meta, model->arena->err))
		arena_escape(model->arena);
	printer_use_plugins(graph->lister.printer, model->stream->text_plugins);
	array_each (format, &model->meta->catalog.formats)
		graph->is_call_event[(*format)->id] =
			calls_are_made_of(model, *format) || !strcmp((*format)->system, "ktr");
	graph->shows_overhead = !is_live && calls_have_costs(model);
	calls_watch(model, on_step, graph);
	if (is_live)
		calls_listen_for_hits(model, on_hit, graph);
	else
		*arena_push(model->arena, &model->any_event) = (struct listener){on_event, graph};
	model_listen_for_holes(model, on_hole, graph);
	model_at_end(model, finish, graph);
}

static void start_whole(struct analysis *analysis)
{
	start(analysis, false);
}

static void start_live(struct analysis *analysis)
{
	start(analysis, true);
}

static void free_graph(void *state)
{
	struct graph *graph = state;

	map_each (slot, &graph->threads) {
		struct held_rows *thread = slot->value;

		array_free(&thread->rows);
		array_free(&thread->starts);
		buffer_free(&thread->texts);
	}
	map_free_values(&graph->threads);
	lister_free(&graph->lister);
}

struct drawing call_graph_drawing(struct graph_sink *sink, bool is_live)
{
	return (struct drawing){is_live ? start_live : start_whole, free_graph, .sink = sink};
}
