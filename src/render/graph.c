#include "render/graph.h"

#include "base/escape.h"
#include "base/units.h"
#include "render/json.h"
#include "render/listing.h"

#define DURATION_WIDTH 16
#define OVERHEAD_WIDTH 7
#define DEEPEST_INDENT 100

/* The letters are those of the listing's flags. */
static const struct {
	const char *name, *margin;
} contexts[] = {
	[GRAPH_IN_TASK] = {NULL, ""},
	[GRAPH_IN_SOFTIRQ] = {"softirq", "s "},
	[GRAPH_IN_HARDIRQ] = {"hardirq", "h "},
	[GRAPH_IN_NMI] = {"nmi", "z "},
};

static struct graph_renderer *renderer_of(struct graph_sink *sink)
{
	return container_of(sink, struct graph_renderer, sink);
}

/* The kernel's marks for 10 us, 100 us, 1 ms, 10 ms, 100 ms and 1 s. */
static char mark_of(uint64_t ns)
{
	const char *mark = " +!#*@$";

	for (uint64_t limit = 10 * NS_PER_US; mark[1] && ns > limit; limit *= 10)
		mark++;
	return *mark;
}

static void add_duration(const struct graph_renderer *renderer, const struct graph_row *row)
{
	struct outlet *outlet = renderer->outlet;
	struct buffer *out = &outlet->text;

	if ((row->kind != GRAPH_LEAF && row->kind != GRAPH_LEAVE) || row->is_cut) {
		buffer_repeat(out, ' ', DURATION_WIDTH);
		return;
	}
	bool is_slow = row->duration_ns > NS_PER_MS;

	if (is_slow)
		outlet_style(outlet, STYLE_ALERT);
	buffer_add_char(out, mark_of(row->duration_ns));
	buffer_add_decimal(out, row->duration_ns / NS_PER_US, DURATION_WIDTH - 8, ' ');
	buffer_add_char(out, '.');
	buffer_add_decimal(out, row->duration_ns % NS_PER_US, 3, '0');
	buffer_add_text(out, " us");
	if (is_slow)
		outlet_style(outlet, STYLE_PLAIN);
}

static void add_overhead(struct buffer *out, const struct graph_row *row)
{
	if ((row->kind != GRAPH_LEAF && row->kind != GRAPH_LEAVE) || !row->has_overhead ||
	    !row->duration_ns) {
		buffer_repeat(out, ' ', OVERHEAD_WIDTH);
		return;
	}
	buffer_add_decimal(out,
			   (uint64_t)(100.0 * (double)row->overhead_ns / (double)row->duration_ns),
			   OVERHEAD_WIDTH - 2, ' ');
	buffer_add_text(out, row->overhead_ns > row->duration_ns / 2 ? "%~" : "% ");
}

static void add_comment(struct outlet *outlet, const char *first, const char *joint,
			const char *second)
{
	outlet_style(outlet, STYLE_DIM);
	buffer_add_text(&outlet->text, "/* ");
	outlet_name(outlet, first);
	buffer_add_text(&outlet->text, *first && *second ? joint : "");
	outlet_name(outlet, second);
	buffer_add_text(&outlet->text, " */");
	outlet_style(outlet, STYLE_PLAIN);
}

static void add_call(struct outlet *outlet, const struct graph_row *row, bool is_live)
{
	struct buffer *out = &outlet->text;

	if (row->kind == GRAPH_LEAVE) {
		buffer_add_char(out, '}');
	} else {
		outlet_name(outlet, row->name);
		buffer_add_char(out, '(');
		outlet_name(outlet, row->arguments ? row->arguments : "");
		buffer_add_text(out, row->kind == GRAPH_ENTER ? ") {"
				     : is_live || row->result ? ")"
							      : ");");
	}
	if (row->kind == GRAPH_ENTER)
		return;
	if (row->result) {
		buffer_add_text(out, " = ");
		outlet_name(outlet, row->result);
		buffer_add_text(out, is_live || row->kind == GRAPH_LEAVE ? "" : ";");
	}
	if (row->is_cut || row->stands_alone) {
		buffer_add_char(out, ' ');
		add_comment(outlet, row->kind == GRAPH_LEAVE ? row->name : "", ": ",
			    row->is_cut ? "incomplete" : "");
	}
}

/* An interrupt is set off by a letter in the margin, and named where it begins. */
static void add_code(struct graph_renderer *renderer, const struct graph_row *row)
{
	struct outlet *outlet = renderer->outlet;

	if (row->context) {
		outlet_style(outlet, STYLE_INTERRUPT);
		buffer_add_text(&outlet->text, contexts[row->context].margin);
	}
	buffer_repeat(&outlet->text, ' ', 2 * MIN(row->depth, DEEPEST_INDENT));
	if (row->kind == GRAPH_EVENT)
		add_comment(outlet, row->name, ": ", row->arguments);
	else
		add_call(outlet, row, renderer->is_live);
	if (row->context)
		outlet_style(outlet, STYLE_PLAIN);
	if (row->context && (row->context != renderer->context || row->cpu != renderer->cpu) &&
	    row->kind != GRAPH_LEAVE) {
		buffer_add_char(&outlet->text, ' ');
		add_comment(outlet, contexts[row->context].name, "", "");
	}
	renderer->context = row->context;
	renderer->cpu = row->cpu;
}

static bool text_row(struct graph_sink *sink, const struct graph_row *row)
{
	struct graph_renderer *renderer = renderer_of(sink);
	struct outlet *outlet = renderer->outlet;
	struct buffer *out = &outlet->text;

	if (!renderer->rows++)
		buffer_printf(
			out,
			"#       TIME%s  CPU          TASK-PID             DURATION%s  FUNCTION CALLS\n",
			renderer->time.all_digits ? "   " : "",
			row->shows_overhead ? " TRACER" : "");
	if (row->kind == GRAPH_LOSS) {
		add_loss_text(&outlet->text, row->loss, outlet->colour);
	} else {
		add_timestamp(out, row->kind == GRAPH_LEAVE ? row->end : row->ts, renderer->time,
			      5);
		buffer_add_decimal(out, row->cpu, 4, ' ');
		buffer_add_char(out, ')');
		add_task_column(out, bytes_of(row->comm), row->pid);
		renderer->duration_at = out->size;
		add_duration(renderer, row);
		if (row->shows_overhead)
			add_overhead(out, row);
		buffer_add_text(out, " | ");
		renderer->code_at = out->size;
		add_code(renderer, row);
	}
	buffer_add_char(out, '\n');
	return outlet_flush_if_full(outlet);
}

static void json_time(struct buffer *out, const char *key, const struct graph_row *row, uint64_t ns)
{
	if (row->is_cut)
		json_null(out, key);
	else
		json_unsigned(out, key, ns);
}

static bool json_row(struct graph_sink *sink, const struct graph_row *row)
{
	struct graph_renderer *renderer = renderer_of(sink);
	struct buffer *out = &renderer->outlet->text;

	if (!row->sums_up)
		return true;
	if (!outlet_flush_if_full(renderer->outlet))
		return false;
	buffer_add_text(out, renderer->rows++ ? ",\n{" : "\n{");
	json_unsigned(out, "start_ns", row->ts);
	json_unsigned(out, "cpu", row->cpu);
	json_signed(out, "pid", row->pid);
	json_text(out, "comm", row->comm);
	json_unsigned(out, "depth", row->depth);
	json_text(out, "name", row->name);
	json_text(out, "object", row->object);
	json_time(out, "duration_ns", row, row->duration_ns);
	json_time(out, "self_ns", row, row->self_ns);
	json_text(out, "arguments", row->arguments);
	json_text(out, "result", row->result);
	if (row->has_overhead)
		json_unsigned(out, "overhead_ns", row->overhead_ns);
	else
		json_null(out, "overhead_ns");
	json_text(out, "context", contexts[row->context].name);
	buffer_add_char(out, '}');
	return true;
}

static void csv_text(struct buffer *out, const char *text, char end)
{
	escape_for_csv(out, bytes_of(text ? text : ""));
	buffer_add_char(out, end);
}

static bool csv_row(struct graph_sink *sink, const struct graph_row *row)
{
	struct outlet *outlet = renderer_of(sink)->outlet;
	struct buffer *out = &outlet->text;

	if (!row->sums_up)
		return true;
	buffer_printf(out, "%llu,%u,%d,", (unsigned long long)row->ts, row->cpu, row->pid);
	csv_text(out, row->comm, ',');
	buffer_printf(out, "%u,", row->depth);
	csv_text(out, row->name, ',');
	csv_text(out, row->object, ',');
	if (row->is_cut)
		buffer_add_text(out, ",,");
	else
		buffer_printf(out, "%llu,%llu,", (unsigned long long)row->duration_ns,
			      (unsigned long long)row->self_ns);
	csv_text(out, row->arguments, ',');
	csv_text(out, row->result, ',');
	if (row->has_overhead)
		buffer_add_decimal(out, row->overhead_ns, 0, ' ');
	buffer_add_char(out, ',');
	csv_text(out, contexts[row->context].name, '\n');
	return outlet_flush_if_full(outlet);
}

void graph_renderer_init(struct graph_renderer *renderer, struct outlet *outlet,
			 struct time_style time, bool is_live)
{
	static const struct graph_sink sinks[] = {
		[OUTPUT_TEXT] = {text_row}, [OUTPUT_JSON] = {json_row}, [OUTPUT_CSV] = {csv_row}};

	*renderer = (struct graph_renderer){sinks[outlet->format], outlet, time, is_live};
	if (outlet->format == OUTPUT_JSON)
		json_open(&outlet->text, "calls", '[');
	else if (outlet->format == OUTPUT_CSV)
		buffer_add_text(&outlet->text,
				"start_ns,cpu,pid,comm,depth,name,object,duration_ns,self_ns,"
				"arguments,result,overhead_ns,context\n");
}

void graph_renderer_finish(struct graph_renderer *renderer)
{
	if (renderer->outlet->format == OUTPUT_JSON)
		buffer_add_char(&renderer->outlet->text, ']');
}
