/* function_graph's text, which leaves out whatever its reader can infer: names, tasks and times. */
#include "file/text/parser.h"
#include "file/text/scan.h"

#define UNKNOWN_FUNCTION "__unknown_function"
#define TEXT_PRECISION NS_PER_US

struct open_call {
	uint64_t function; /* 0 if none is open */
	uint64_t ts;
	uint64_t losses; /* at its entry: after a further one, it may be another call that ends */
};

struct open_calls {
	ARRAY(struct open_call) by_depth;
	struct nesting_run run; /* of a task */
	uint64_t losses;        /* when that began */
};

static uint64_t task_key(const struct head *head)
{
	return map_pair(head->buffer << 1, head->pid ? (uint32_t)head->pid : ~head->cpu);
}

static uint64_t cpu_key(const struct head *head)
{
	return map_pair(head->buffer << 1 | 1, head->cpu);
}

static struct open_call *open_call(struct graph_state *graph, uint64_t key, uint32_t depth)
{
	struct open_calls *calls = map_obtain(&graph->calls, key, sizeof(*calls));
	struct open_call *call = calls ? array_at(&calls->by_depth, depth) : NULL;

	if (call && call->losses != graph->losses)
		*call = (struct open_call){0};
	return call;
}

static enum verdict emit_entry(struct parser *parser, const struct head *head, uint64_t function,
			       const struct call *call)
{
	struct values *values = &parser->values;
	uint64_t caller;

	values->count = 0;
	values_add_number(values, "func", TYPE_HEX, function);
	values_add_number(values, "depth", TYPE_INT, call->columns.depth);
	if (call->caller.size && address_of(&parser->addresses, call->caller, &caller))
		values_add_number(values, "retaddr", TYPE_HEX, caller);
	if (call->arguments.size)
		values_add_text(values, FIELD_ARGUMENT_TEXT, TYPE_STRING, call->arguments);
	return parser_emit_own(parser, head, OWN_GRAPH_ENTRY);
}

static enum verdict emit_exit(struct parser *parser, const struct head *head, uint64_t function,
			      const struct call *call)
{
	const struct graph_columns *columns = &call->columns;
	struct values *values = &parser->values;
	/* A return before the call is how a record says that it has no duration. */
	uint64_t end = columns->has_duration ? MAX(head->ts, columns->duration) : 0;

	values->count = 0;
	values_add_number(values, "func", TYPE_HEX, function);
	values_add_number(values, "depth", TYPE_INT, columns->depth);
	values_add_number(values, "overrun", TYPE_UINT, 0);
	values_add_number(values, "calltime", TYPE_U64,
			  columns->has_duration ? end - columns->duration : 1);
	values_add_number(values, "rettime", TYPE_U64, end);
	if (call->has_result)
		values_add_number(values, "retval", TYPE_RESULT, call->result);
	parser->graph.lacks_durations |= !columns->has_duration;
	return parser_emit_own(parser, head, OWN_GRAPH_EXIT);
}

static void note_exit(struct graph_state *graph, uint64_t ts, const struct graph_columns *columns)
{
	uint64_t duration = columns->has_duration ? columns->duration : 0;

	graph->has_inner_calls |= columns->depth > 0;
	graph->longest = MAX(graph->longest, duration);
	graph->earliest_call =
		MIN(graph->earliest_call ?: UINT64_MAX, ts > duration ? ts - duration : 1);
}

/*
 * With tracing_thresh, a call that has no entry follows the one before. But a caller has to span
 * its callees, whatever other tasks' lines lie between them, so nested calls all end at once.
 */
static uint64_t make_up_lone_exit(const struct graph_state *graph, uint64_t duration)
{
	uint64_t start = graph->ends_at_once ? TEXT_PRECISION : MAX(graph->now, TEXT_PRECISION);

	return MIN(start + (graph->ends_at_once ? graph->longest : duration), INT64_MAX);
}

static uint64_t time_of_exit(struct graph_state *graph, const struct head *head,
			     const struct call *call, const struct open_call *entry)
{
	uint64_t duration = call->columns.has_duration ? call->columns.duration : 0;

	if (head->time == TIME_ABSENT) {
		if (entry->function)
			graph->now = MAX(graph->now, MIN(entry->ts + duration, INT64_MAX));
		else if (!graph->has_entries)
			graph->now = make_up_lone_exit(graph, duration);
		return graph->now;
	}
	/* A leaf's line has the time of its entry. Rounded down, it ends before the next line. */
	if (call->enters && head->time == TIME_NANOSECONDS)
		return MIN(head->ts + duration - duration % TEXT_PRECISION, INT64_MAX);
	return head->ts;
}

static bool find_depth(struct parser *parser, const struct head *head, uint64_t function,
		       struct call *call)
{
	struct graph_state *graph = &parser->graph;
	struct open_calls *calls = map_obtain(&graph->calls, task_key(head), sizeof(*calls));

	if (!calls || !call->columns.is_indented)
		return calls;
	if (!calls->run.place || calls->losses != graph->losses)
		nesting_begin_run(&graph->nesting, &calls->run, parser->place);
	calls->losses = graph->losses;
	if (graph->nesting.is_squeezed)
		return nesting_count(&graph->nesting, &calls->run, function,
				     !parser->queue.is_surveyed, call);
	nesting_check(&graph->nesting, &calls->run, call);
	return true;
}

static enum verdict read_call(struct parser *parser, struct head head, struct call *call)
{
	struct graph_state *graph = &parser->graph;
	uint64_t function = 0;

	if (call->name.size && !address_of(&parser->addresses, call->name, &function))
		return LINE_FOREIGN;
	if (!find_depth(parser, &head, function, call))
		return fail_memory(parser->err);
	uint32_t depth = call->columns.depth;

	if (depth >= MAX_GRAPH_DEPTH)
		return fail(parser->err, "a call is nested deeper than the limit of %d",
			    MAX_GRAPH_DEPTH);
	struct open_call *of_task = open_call(graph, task_key(&head), depth);
	struct open_call *of_cpu = open_call(graph, cpu_key(&head), depth);

	if (!of_task || !of_cpu)
		return fail_memory(parser->err);
	if (call->enters) {
		graph->has_entries = true;
		*of_task = *of_cpu = (struct open_call){function, head.ts, graph->losses};
		if (emit_entry(parser, &head, function, call))
			return LINE_FAILED;
	}
	if (!call->exits)
		return LINE_READ;
	/* The kernel leaves the name out when it is that of the CPU's last entry at this depth. */
	if (!function)
		function = of_task->function || !graph->is_expected ? of_task->function
								    : of_cpu->function;
	if (!function)
		address_of(&parser->addresses, bytes_of(UNKNOWN_FUNCTION), &function);
	head.ts = time_of_exit(graph, &head, call, of_task);
	of_task->function = 0;
	note_exit(graph, head.ts, &call->columns);
	seams_note_time(&parser->seams, head.ts);
	return emit_exit(parser, &head, function, call);
}

static bool remember_pid(struct map *pids, uint64_t lane, int32_t pid)
{
	int32_t *kept = map_obtain(pids, lane, sizeof(*kept));

	if (kept)
		*kept = pid;
	return kept;
}

/* " 0)  bash-12  =>  sleep-13". */
static enum verdict read_switch(struct parser *parser, struct head *next, struct bytes text)
{
	struct graph_state *graph = &parser->graph;
	struct head previous = *next;
	uint64_t lane = lane_of_head(next);
	struct bytes left;

	if (!next->has_cpu || !scan_past(&text, " => ", &left) ||
	    !head_parse_task(left, &previous) || !head_parse_task(text, next))
		return LINE_FOREIGN;
	if (parser_place(parser, &previous) || parser_place(parser, next))
		return LINE_FAILED;
	if (!map_get(&graph->first_pids, lane) &&
	    !remember_pid(&graph->first_pids, lane, previous.pid))
		return fail_memory(parser->err);
	return remember_pid(&graph->pids, lane, next->pid) ? LINE_READ : fail_memory(parser->err);
}

static void infer_head(struct parser *parser, struct head *head)
{
	struct graph_state *graph = &parser->graph;

	graph->is_expected = true;
	graph->lacks_cpus |= !head->has_cpu;
	graph->lacks_times |= head->time == TIME_ABSENT;
	if (head->time == TIME_ABSENT)
		head->ts = graph->now = MAX(graph->now, parser->queue.latest);
	if (head->has_task)
		return;
	const int32_t *pid = map_get(&graph->pids, lane_of_head(head));

	if (!pid)
		pid = map_get(&graph->first_pids, lane_of_head(head));
	head->pid = pid ? *pid : UNNAMED_PID + (int32_t)MIN(head->cpu, MAX_CPUS);
}

static enum verdict read_comment(struct parser *parser, const struct head *head, struct bytes text)
{
	bool is_closed = scan_suffix(&text, "*/");

	if (!is_closed && parser->is_last_line)
		return LINE_FOREIGN;
	enum verdict verdict = body_read_comment(parser, head, trimmed(text));

	parser->pending.is_open_comment = !is_closed && parser->pending.event == OWN_MESSAGE;
	return verdict;
}

enum verdict graph_read_line(struct parser *parser, struct bytes line)
{
	struct head head = {.buffer = parser->dump.buffer};
	struct call call = {0};

	head_scan_graph(&line, &head, &call.columns);
	if (!call.columns.has_any &&
	    (!parser->graph.is_expected || parser->pending.is_open_comment))
		return LINE_FOREIGN;
	/* These mark an interrupt, whose handler is a call like any other. */
	if (has_prefix(line, "==========>") || has_prefix(line, "<=========="))
		return LINE_READ;
	bool is_comment = scan_literal(&line, "/* ");
	bool is_stack =
		bytes_equal(line, "<stack trace>") || bytes_equal(line, "<user stack trace>");

	if (!is_comment && !is_stack && !call_parse(line, &call))
		return read_switch(parser, &head, line);
	infer_head(parser, &head);
	if (pending_flush(parser) || dump_note_event(parser) || parser_place(parser, &head))
		return LINE_FAILED;
	if (head.time == TIME_ABSENT && !parser->seams.are_known &&
	    !seams_note_timeless_line(&parser->seams, lane_of_head(&head), parser->place,
				      parser->line_number))
		return fail_memory(parser->err);
	if (is_stack)
		return body_read_comment(parser, &head, line);
	return is_comment ? read_comment(parser, &head, line) : read_call(parser, head, &call);
}

enum verdict graph_read_event(struct parser *parser, const struct head *head, struct bytes text)
{
	struct call call = {0};

	return call_parse_event(text, &parser->values, &call) ? read_call(parser, *head, &call)
							      : LINE_FOREIGN;
}

bool graph_judge(struct graph_state *graph)
{
	nesting_judge(&graph->nesting);
	graph->ends_at_once = graph->lacks_times && !graph->has_entries && graph->has_inner_calls &&
			      !graph->nesting.is_squeezed;
	return graph->nesting.is_squeezed || graph->ends_at_once;
}

void graph_restart(struct graph_state *graph)
{
	map_each (slot, &graph->calls) {
		struct open_calls *calls = slot->value;

		array_free(&calls->by_depth);
		array_free(&calls->run.open);
	}
	map_free_values(&graph->calls);
	map_free_values(&graph->pids);
	graph->now = graph->earliest_call = 0;
	graph->is_expected = false;
}

void graph_free(struct graph_state *graph)
{
	graph_restart(graph);
	map_free_values(&graph->first_pids);
	map_free_values(&graph->nesting.opened_before);
}
