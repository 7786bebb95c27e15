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
};

/* A line's meaning. A leaf both enters and exits. */
struct call {
	bool enters, exits;
	struct bytes name; /* empty after a bare "}" */
	struct graph_columns columns;
};

/* "f() {", "f(a=1);" or "}", each with or without a comment. */
static bool parse_call(struct bytes text, struct call *call)
{
	struct bytes comment = {"", 0}, code = text;

	if (scan_past(&text, " /* ", &code)) {
		comment = text;
		if (!scan_past(&text, "*/", &comment))
			return false;
	}
	if (scan_literal(&code, "}")) {
		struct bytes name = scan_until(&comment, " ");

		/* A module's name may follow, and so may the result, which may also stand alone. */
		if (has_prefix(comment, " ["))
			name.size += scan_until(&comment, "]").size + !!comment.size;
		call->exits = true;
		call->name = memchr(name.data, '=', name.size) ? (struct bytes){"", 0} : name;
		return !code.size || has_prefix(code, " (");
	}
	call->enters = true;
	call->name = trimmed(scan_until(&code, "("));
	/* trace-cmd may end the line with the depth. */
	if (scan_past(&code, ") {", NULL))
		return call->name.size && (!code.size || has_prefix(code, " ("));
	call->exits = true;
	return call->name.size && scan_past(&code, ");", NULL) &&
	       (!code.size || has_prefix(code, " ("));
}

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

static enum verdict emit_half(struct parser *parser, const struct head *head, enum own_event event,
			      uint64_t function, const struct graph_columns *columns)
{
	struct values *values = &parser->values;

	values->count = 0;
	values_add_number(values, "func", TYPE_HEX, function);
	values_add_number(values, "depth", TYPE_INT, columns->depth);
	if (event == OWN_GRAPH_EXIT) {
		/* A return before the call is how a record says that it has no duration. */
		uint64_t end = columns->has_duration ? MAX(head->ts, columns->duration) : 0;

		values_add_number(values, "overrun", TYPE_UINT, 0);
		values_add_number(values, "calltime", TYPE_U64,
				  columns->has_duration ? end - columns->duration : 1);
		values_add_number(values, "rettime", TYPE_U64, end);
		parser->graph.lacks_durations |= !columns->has_duration;
	}
	return parser_emit_own(parser, head, event);
}

static uint64_t time_of_exit(struct graph_state *graph, const struct head *head,
			     const struct call *call, const struct open_call *entry)
{
	uint64_t duration = call->columns.has_duration ? call->columns.duration : 0;

	if (head->time == TIME_ABSENT) {
		if (entry->function)
			graph->now = MAX(graph->now, MIN(entry->ts + duration, INT64_MAX));
		else if (!graph->has_entries) /* as with tracing_thresh */
			graph->now = MIN(graph->now + duration, INT64_MAX);
		return graph->now;
	}
	/* A leaf's line has the time of its entry. Rounded down, it ends before the next line. */
	if (call->enters && head->time == TIME_NANOSECONDS)
		return MIN(head->ts + duration - duration % TEXT_PRECISION, INT64_MAX);
	return head->ts;
}

static enum verdict read_call(struct parser *parser, struct head head, const struct call *call)
{
	struct graph_state *graph = &parser->graph;
	uint32_t depth = call->columns.depth;
	uint64_t function = 0;

	if (call->name.size && !address_of(&parser->addresses, call->name, &function))
		return LINE_FOREIGN;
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
		if (emit_half(parser, &head, OWN_GRAPH_ENTRY, function, &call->columns))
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
	return emit_half(parser, &head, OWN_GRAPH_EXIT, function, &call->columns);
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
		head->ts = graph->now;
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
	struct head head = {0};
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

	if (!is_comment && !is_stack && !parse_call(line, &call))
		return read_switch(parser, &head, line);
	infer_head(parser, &head);
	if (pending_flush(parser) || parser_place(parser, &head))
		return LINE_FAILED;
	if (is_stack)
		return body_read_comment(parser, &head, line);
	return is_comment ? read_comment(parser, &head, line) : read_call(parser, head, &call);
}

static struct bytes raw_text(struct values *values, const char *name)
{
	const struct value *value = values_find(values, bytes_of(name));

	return value ? value->text : (struct bytes){"", 0};
}

/* The times are hexadecimal, with or without "0x". */
static bool parse_numbers(struct call *call, struct bytes depth, struct bytes called,
			  struct bytes returned)
{
	uint64_t level, start, end;

	if (!call->name.size || !scan_integer(&depth, &level))
		return false;
	call->columns.depth = (int64_t)level < 0 ? 0 : MIN(level, MAX_GRAPH_DEPTH);
	call->enters = !call->exits;
	if (call->exits && scan_hex(&called, &start) && scan_hex(&returned, &end) && end >= start &&
	    end - start <= INT64_MAX) {
		call->columns.has_duration = true;
		call->columns.duration = end - start;
	}
	return true;
}

/* trace-cmd -R: "func=f depth=1 overrun=0 calltime=1a rettime=2b". */
static bool parse_raw_call(struct values *values, struct bytes text, struct call *call)
{
	values_add_pairs(values, text);
	call->name = raw_text(values, "func");
	call->exits = raw_text(values, "overrun").size;
	return parse_numbers(call, raw_text(values, "depth"), raw_text(values, "calltime"),
			     raw_text(values, "rettime"));
}

/* trace-cmd -N: "--> f (1)" or "<-- f (1) (start: 1a  end: 2b) over: 0". */
static bool parse_plain_call(struct bytes text, struct call *call)
{
	call->exits = scan_literal(&text, "<-- ");
	if ((!call->exits && !scan_literal(&text, "--> ")) || !scan_past(&text, " (", &call->name))
		return false;
	struct bytes called = text, returned = text;

	if (call->exits &&
	    !(scan_past(&called, "start: ", NULL) && scan_past(&returned, "end: ", NULL)))
		return false;
	return parse_numbers(call, text, called, returned);
}

static bool parse_event(struct values *values, struct bytes text, struct call *call)
{
	struct bytes bare = trimmed(text);

	if (has_prefix(bare, "func="))
		return parse_raw_call(values, bare, call);
	if (has_prefix(bare, "--> ") || has_prefix(bare, "<-- "))
		return parse_plain_call(bare, call);
	head_scan_duration(&text, &call->columns);
	return parse_call(text, call);
}

enum verdict graph_read_event(struct parser *parser, const struct head *head, struct bytes text)
{
	struct call call = {0};

	return parse_event(&parser->values, text, &call) ? read_call(parser, *head, &call)
							 : LINE_FOREIGN;
}

void graph_restart(struct graph_state *graph)
{
	map_each (slot, &graph->calls)
		array_free(&((struct open_calls *)slot->value)->by_depth);
	map_free_values(&graph->calls);
	map_free_values(&graph->pids);
	graph->now = 0;
	graph->is_expected = false;
}

void graph_free(struct graph_state *graph)
{
	graph_restart(graph);
	map_free_values(&graph->first_pids);
}
