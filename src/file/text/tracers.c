/* The events of the latency tracers, and the others that the kernel prints without a label. */
#include <stdio.h>

#include "file/text/parser.h"
#include "file/text/scan.h"

#define WAKEUP "tracer:wakeup"
#define SWITCH "tracer:context_switch"

#define HWLAT \
	"#{uint seqnum} inner/outer(us): {u64 duration}/{u64 outer_duration} ts:{long tv_sec}.{long tv_nsec}"
#define NMI_TOTAL " nmi-total:{u64 nmi_total_ts}"
#define NMI_COUNT " nmi-count:{uint nmi_count}"

/* The first pattern names every field. Blanks do not count, and a field named "_" is left out. */
static const struct sample {
	enum own_event event;
	const char *label; /* trace-cmd's */
	const char *patterns[7];
} samples[] = {
	{OWN_TIMERLAT,
	 "timerlat",
	 {"#{uint seqnum} context {context context} timer_latency {u64 timer_latency} ns",
	  "seq:{uint seqnum} context:{int context} timer_latency:{u64 timer_latency}"}},
	{OWN_OSNOISE,
	 "osnoise",
	 {"{u64 runtime} {u64 noise} {u64 _}.{u64 _} {u64 max_sample} {uint hw_count} "
	  "{uint nmi_count} {uint irq_count} {uint softirq_count} {uint thread_count}",
	  "noise:{u64 noise} max_sample:{u64 max_sample} hw:{uint hw_count} nmi:{uint nmi_count} "
	  "irq:{uint irq_count} softirq:{uint softirq_count} thread:{uint thread_count}"}},
	{OWN_HWLAT,
	 "hwlat",
	 {HWLAT " count:{uint count}" NMI_TOTAL NMI_COUNT, HWLAT " count:{uint count}" NMI_COUNT,
	  HWLAT " count:{uint count}", HWLAT NMI_TOTAL NMI_COUNT, HWLAT NMI_COUNT, HWLAT,
	  "cnt:{uint seqnum} ts:{long tv_sec}.{long tv_nsec} inner:{u64 duration} "
	  "outer:{u64 outer_duration} count:{uint count} nmi-ts:{u64 nmi_total_ts} "
	  "nmi-count:{uint nmi_count}"}},
};

static void clear_fields(const struct sample *sample, struct values *values)
{
	const char *pattern = sample->patterns[0];

	values->count = 0;
	for (struct piece piece; pattern_next(&pattern, &piece) && piece.name.size;)
		if (!bytes_equal(piece.name, "_"))
			values_add(values, (struct value){piece.name, piece.type, {"", 0}, 0});
}

/* Sets the numbers of those `values` that the pattern names. */
static bool scan_pattern(struct bytes *text, const char *pattern, struct values *values)
{
	for (struct piece piece; pattern_next(&pattern, &piece);) {
		struct value read = {.type = piece.type}, *value = values_find(values, piece.name);

		if (!scan_bytes_loosely(text, piece.literal))
			return false;
		if (!piece.name.size)
			break;
		scan_blanks(text);
		if (!value_scan(text, &read, values))
			return false;
		if (value)
			value->number = read.number;
	}
	return true;
}

/* trace-cmd -R. */
static enum verdict read_pairs(struct parser *parser, const struct head *head,
			       const struct sample *sample, struct bytes text)
{
	struct values pairs, *values = &parser->values;

	pairs.count = 0;
	values_add_pairs(&pairs, text);
	clear_fields(sample, values);
	for (size_t i = 0; i < values->count; i++) {
		struct value *pair = values_find(&pairs, values->items[i].name);

		if (!pair || !scan_integer(&pair->text, &values->items[i].number)) {
			values->count = 0;
			return LINE_FOREIGN;
		}
	}
	return parser_emit_own(parser, head, sample->event);
}

static enum verdict read_sample(struct parser *parser, const struct head *head,
				const struct sample *sample, struct bytes text)
{
	if (memchr(text.data, '=', text.size))
		return read_pairs(parser, head, sample, text);
	for (size_t i = 0; i < COUNT_OF(sample->patterns) && sample->patterns[i]; i++) {
		struct bytes rest = text;

		clear_fields(sample, &parser->values);
		if (scan_pattern(&rest, sample->patterns[i], &parser->values) && !rest.size)
			return parser_emit_own(parser, head, sample->event);
	}
	parser->values.count = 0;
	return LINE_FOREIGN;
}

enum verdict tracer_read_labelled(struct parser *parser, const struct head *head,
				  struct bytes label, struct bytes text)
{
	for (size_t i = 0; i < COUNT_OF(samples); i++)
		if (bytes_equal(label, samples[i].label))
			return read_sample(parser, head, &samples[i], text);
	return LINE_FOREIGN;
}

struct traced_task {
	uint64_t pid, prio;
	struct bytes state;
};

/* "410: 94:R" */
static bool scan_task(struct bytes *text, struct traced_task *task)
{
	scan_blanks(text);
	if (!scan_decimal(text, &task->pid) || task->pid > INT32_MAX || !scan_literal(text, ":"))
		return false;
	scan_blanks(text);
	if (!scan_integer(text, &task->prio) || !scan_literal(text, ":"))
		return false;
	task->state = scan_until(text, " \t");
	return task->state.size == 1;
}

/* In the words of the scheduler's event, whose place it may take. */
static enum verdict emit_as(struct parser *parser, const struct head *head, const char *name,
			    const char *model)
{
	struct kind *kind = kinds_get(&parser->kinds, bytes_of(name), parser->err);

	if (!kind)
		return LINE_FAILED;
	if (!kind->known) {
		kind->known = known_find(bytes_of(model));
		kind->name = strchr(name, ':') + 1;
	}
	return parser_emit(parser, head, kind);
}

static void add_task(struct values *values, const char *const names[3], struct bytes comm,
		     const struct traced_task *task)
{
	values_add_text(values, names[0], TYPE_COMM, comm);
	values_add_number(values, names[1], TYPE_PID, task->pid);
	values_add_number(values, names[2], TYPE_INT, task->prio);
}

/* "410: 94:R   + [001]   411: 49:R valve" is a wakeup, and the same with "==>" a switch. */
static enum verdict read_scheduling(struct parser *parser, const struct head *head,
				    struct bytes text)
{
	struct values *values = &parser->values;
	struct traced_task from, to;
	uint64_t cpu, state;
	char idle[32];

	if (!scan_task(&text, &from))
		return LINE_FOREIGN;
	bool is_switch = scan_loosely(&text, "==>[");

	if ((!is_switch && !scan_loosely(&text, "+[")) || !scan_decimal(&text, &cpu) ||
	    !scan_literal(&text, "]") || !scan_task(&text, &to))
		return LINE_FOREIGN;
	scan_literal(&text, " ");
	if (!is_switch) {
		add_task(values, (const char *[]){"comm", "pid", "prio"}, text, &to);
		values_add_number(values, "target_cpu", TYPE_CPU, cpu);
		return emit_as(parser, head, WAKEUP, "sched_wakeup");
	}
	if (!state_parse(&parser->states, from.state, &state))
		return LINE_FOREIGN;
	snprintf(idle, sizeof(idle), "swapper/%u", head->cpu);
	add_task(values, (const char *[]){"prev_comm", "prev_pid", "prev_prio"},
		 from.pid ? head->comm : bytes_of(idle), &from);
	values_add_number(values, "prev_state", TYPE_STATE, state);
	add_task(values, (const char *[]){"next_comm", "next_pid", "next_prio"}, text, &to);
	return emit_as(parser, head, SWITCH, "sched_switch");
}

void tracer_stand_in_for_scheduler(struct parser *parser)
{
	array_each (kind, &parser->kinds.all)
		if (starts_with((*kind)->name, "sched_wak") ||
		    !strcmp((*kind)->name, "sched_switch"))
			return;
	array_each (kind, &parser->kinds.all) {
		bool is_wakeup = !strcmp((*kind)->name, "wakeup");

		if ((*kind)->known && (is_wakeup || !strcmp((*kind)->name, "context_switch"))) {
			(*kind)->system = "sched";
			(*kind)->name = is_wakeup ? "sched_wakeup" : "sched_switch";
		}
	}
}

/* The name of an event of which only the text is kept, or NULL. */
static const char *plain_event(struct bytes text)
{
	struct bytes rest = text;
	uint64_t number;

	if (scan_decimal(&rest, &number) && scan_literal(&rest, ",") &&
	    scan_decimal(&rest, &number) && scan_blanks(&rest))
		return "blktrace";
	rest = text;
	if (scan_literal(&rest, "# ") && scan_hex(&rest, &number) && has_prefix(rest, " buf:"))
		return "raw_data";
	if (scan_loosely(&text, "[ok]") || scan_loosely(&text, "[MISS]"))
		return "branch";
	return scan_literal(&text, "UNKNOWN TYPE ") || scan_literal(&text, "Unknown type ")
		       ? UNPRINTED_EVENT
		       : NULL;
}

enum verdict tracer_read(struct parser *parser, const struct head *head, struct bytes body)
{
	enum verdict verdict = LINE_FOREIGN;

	if (!is_digit(scan_peek(body)) && !is_one_of(scan_peek(body), "#[U"))
		return LINE_FOREIGN;
	for (size_t i = 0; i < COUNT_OF(samples) && verdict == LINE_FOREIGN; i++)
		verdict = read_sample(parser, head, &samples[i], body);
	if (verdict == LINE_FOREIGN)
		verdict = read_scheduling(parser, head, body);
	const char *name = verdict == LINE_FOREIGN ? plain_event(body) : NULL;

	if (!name)
		return verdict;
	parser->unprinted += !parser->queue.is_surveyed && !strcmp(name, UNPRINTED_EVENT);
	return body_read_tracepoint(parser, head, bytes_of(name), body);
}
