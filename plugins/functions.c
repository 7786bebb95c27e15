/* Calls by function, with their times; where returns are not traced, hits and callers. */
#include <ktr/plugin.h>

enum {
	HITS,
	OWN_NS,
	SELF_NS,
	SPLIT_CALLS,
	RUNNING_NS,
	IRQ_NS,
	RUNQUEUE_NS,
	SLEEPING_NS,
	OVERHEAD_NS,
	DWARFED_CALLS /* most of whose time is overhead */
};

struct state {
	struct ktr_tally *functions, *callers;
	struct ktr_worst *worst;
	bool has_switches, has_irqs;
};

static void on_call(void *context, const struct ktr_span *span)
{
	struct state *state = context;
	struct ktr_row *row = ktr_tally_span(state->functions, span->identity, NULL, span);
	const struct ktr_call *call = span->call;

	if (!call)
		return;
	row->sums[OWN_NS] += call->own_ns;
	row->sums[SELF_NS] += call->self_ns;
	row->sums[OVERHEAD_NS] += call->own_overhead_ns;
	row->sums[DWARFED_CALLS] += call->overhead_ns > span->duration_ns / 2;
	ktr_worst_offer(state->worst, span);
	if (!call->has_split)
		return;
	row->sums[SPLIT_CALLS]++;
	row->sums[RUNNING_NS] += call->split.running_ns;
	row->sums[IRQ_NS] += call->split.irq_ns;
	row->sums[RUNQUEUE_NS] += call->split.runqueue_ns;
	row->sums[SLEEPING_NS] += call->split.sleeping_ns;
}

static void on_hit(void *context, const struct ktr_hit *hit)
{
	struct state *state = context;
	const struct ktr_task *task = ktr_event_task(hit->event);

	ktr_tally_row(state->functions, hit->function, NULL, task, ktr_event_cpu(hit->event),
		      hit->label)
		->sums[HITS]++;
	if (hit->caller)
		ktr_tally_row(state->callers, hit->function, hit->caller, NULL, 0, NULL)
			->sums[HITS]++;
}

static void start(struct ktr_run *run, void *context)
{
	struct state *state = context;

	*state = (struct state){ktr_tally_merging(ktr_tally_new(run, NULL, true)),
				ktr_tally_new(run, NULL, false), ktr_worst_new(run)};
	ktr_on_span(run, "call", on_call);
	ktr_on_hit(run, on_hit);
}

static void put_function(struct ktr_run *run, struct ktr_table *table,
			 const struct ktr_function *function)
{
	ktr_put_text(table, function->name);
	ktr_put_text(table, function->object);
	ktr_put_text(table, *function->file
				    ? ktr_format(run, "%s:%u", function->file, function->line)
				    : NULL);
	ktr_put_text(table, ktr_format(run, "0x%llx", (unsigned long long)function->address));
}

static bool has_split(const struct state *state, const struct ktr_row *row)
{
	return state->has_switches && row->stats &&
	       row->sums[SPLIT_CALLS] == ktr_stats_count(row->stats);
}

static void put_split(const struct state *state, struct ktr_table *table, const struct ktr_row *row)
{
	bool is_known = has_split(state, row);

	ktr_put_number_if(table, is_known, row->sums[RUNNING_NS]);
	ktr_put_number_if(table, is_known && state->has_irqs, row->sums[IRQ_NS]);
	ktr_put_number_if(table, is_known, row->sums[RUNQUEUE_NS]);
	ktr_put_number_if(table, is_known, row->sums[SLEEPING_NS]);
}

static bool has_overhead(const struct ktr_row *row)
{
	return row->stats && row->sums[OVERHEAD_NS];
}

/* One preemption can outweigh a thousand short calls, whose percentiles are still the tracer's. */
static bool is_mostly_overhead(const struct ktr_row *row)
{
	return has_overhead(row) && (row->sums[OVERHEAD_NS] > row->sums[OWN_NS] / 2 ||
				     row->sums[DWARFED_CALLS] > ktr_stats_count(row->stats) / 2);
}

static void put_overhead(struct ktr_table *table, const struct ktr_row *row)
{
	bool is_known = has_overhead(row);

	ktr_put_real_if(table, is_known,
			100.0 * (double)row->sums[OVERHEAD_NS] / (double)row->sums[OWN_NS]);
	ktr_put_text(table, is_mostly_overhead(row) ? "~" : NULL);
	ktr_put_number_if(table, is_known, row->sums[OVERHEAD_NS]);
	ktr_put_number_if(table, is_known, is_mostly_overhead(row));
}

/* What text needs to show, in order to tell the rows apart. */
struct survey {
	bool has_times, has_namesakes, has_objects, has_marks;
	uint64_t unpaired;
};

static struct survey survey_rows(struct ktr_run *run, struct ktr_tally *functions)
{
	struct ktr_tally *names = ktr_tally_new(run, NULL, false);
	struct survey survey = {0};
	const char *object = NULL;

	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(functions, row));) {
		const struct ktr_function *function = row->key;
		uint64_t *first =
			ktr_tally_row(names, function->name, function->object, NULL, 0, NULL)->sums;

		*first = *first ? *first : function->number + 1;
		survey.has_namesakes |= *first != function->number + 1;
		survey.has_objects |= object && object != function->object;
		survey.has_times |= row->stats != NULL;
		survey.has_marks |= is_mostly_overhead(row);
		survey.unpaired += row->unpaired;
		object = function->object;
	}
	return survey;
}

static void make_functions(struct ktr_run *run, struct state *state, struct survey survey)
{
	const struct ktr_column columns[] = {
		{"name", "FUNCTION", KTR_TEXT},
		{"object", "OBJECT", KTR_TEXT,
		 KTR_QUALIFIES | (survey.has_objects ? 0 : KTR_HIDDEN)},
		{"source", "SOURCE", KTR_TEXT,
		 KTR_QUALIFIES | (survey.has_namesakes ? 0 : KTR_HIDDEN)},
		{"address", "ADDRESS", KTR_TEXT,
		 KTR_QUALIFIES | (survey.has_namesakes ? KTR_WIDE : KTR_HIDDEN)},
		{"", NULL, KTR_GROUP},
		{"", survey.has_times ? "CALLS" : "HITS", KTR_STATS, KTR_SORTS},
		{"self_ns", "SELF", KTR_DURATION},
		{"max_at_ns", "MAX AT", KTR_TIME, KTR_WIDE},
		{"unpaired", "UNPAIRED", KTR_COUNT, KTR_UNLESS_ZERO | KTR_WIDE},
		{"caller", "MAIN CALLER", KTR_TEXT, KTR_DETAIL},
		{"running_ns", NULL, KTR_DURATION, KTR_HIDDEN},
		{"irq_ns", NULL, KTR_DURATION, KTR_HIDDEN},
		{"runqueue_ns", NULL, KTR_DURATION, KTR_HIDDEN},
		{"sleeping_ns", NULL, KTR_DURATION, KTR_HIDDEN},
		{"overhead_percent", "TRACER", KTR_PERCENT},
		{"mark", "", KTR_TEXT, KTR_DETAIL | KTR_SPARSE},
		{"overhead_ns", NULL, KTR_DURATION, KTR_HIDDEN},
		{"mostly_overhead", NULL, KTR_FLAG, KTR_HIDDEN},
		{0},
	};
	struct ktr_table *table =
		ktr_table_new(run, "functions", "Functions", columns, state->functions);

	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(state->functions, row));) {
		const struct ktr_row *main_caller =
			ktr_tally_largest(state->callers, row->key, NULL, HITS);

		put_function(run, table, row->key);
		ktr_put_group(table, row->group);
		ktr_put_stats_as(table, row->stats, ktr_stats_count(row->stats) + row->sums[HITS],
				 row->sums[OWN_NS]);
		ktr_put_number_if(table, row->stats, row->sums[SELF_NS]);
		ktr_put_number_if(table, row->stats, ktr_stats_max_at(row->stats));
		ktr_put_number(table, row->unpaired);
		ktr_put_text(table,
			     main_caller ? ((const struct ktr_function *)main_caller->subkey)->name
					 : NULL);
		put_split(state, table, row);
		put_overhead(table, row);
	}
}

static void make_splits(struct ktr_run *run, struct state *state)
{
	static const struct ktr_column columns[] = {
		{"name", "FUNCTION", KTR_TEXT},
		{"", NULL, KTR_GROUP},
		{"total_ns", "TOTAL", KTR_DURATION, KTR_SORTS},
		{"running_ns", "RUNNING", KTR_DURATION},
		{"irq_ns", "INTERRUPTS", KTR_DURATION},
		{"runqueue_ns", "RUN QUEUE", KTR_DURATION},
		{"sleeping_ns", "SLEEPING", KTR_DURATION},
		{0},
	};
	struct ktr_table *table =
		ktr_table_new(run, "splits", "Where their time went", columns, state->functions);

	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(state->functions, row));) {
		if (!has_split(state, row))
			continue;
		ktr_put_text(table, ((const struct ktr_function *)row->key)->name);
		ktr_put_group(table, row->group);
		ktr_put_number(table, row->sums[OWN_NS]);
		put_split(state, table, row);
	}
}

static void make_callers(struct ktr_run *run, struct state *state)
{
	static const struct ktr_column columns[] = {
		{"name", "FUNCTION", KTR_TEXT},
		{"caller", "CALLER", KTR_TEXT},
		{"count", "HITS", KTR_COUNT, KTR_SORTS},
		{0},
	};
	struct ktr_table *table = ktr_table_new(run, "function_callers", "Callers", columns, NULL);

	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(state->callers, row));) {
		ktr_put_text(table, ((const struct ktr_function *)row->key)->name);
		ktr_put_text(table, ((const struct ktr_function *)row->subkey)->name);
		ktr_put_number(table, row->sums[HITS]);
	}
}

static void finish(struct ktr_run *run, void *context)
{
	struct state *state = context;
	struct survey survey = survey_rows(run, state->functions);

	state->has_switches = ktr_event_count(run, "sched:sched_switch");
	state->has_irqs = ktr_event_count(run, "irq") || ktr_event_count(run, "irq_vectors");
	make_functions(run, state, survey);
	make_splits(run, state);
	make_callers(run, state);
	ktr_worst_table(state->worst, "worst_calls", "Longest calls", NULL);
	ktr_note_unpaired(run, survey.unpaired, "call");
	if (survey.has_marks)
		ktr_note(
			run,
			"A ~ marks a function whose total or typical time is mostly the tracer's own.");
	if (survey.has_times && state->has_switches && !ktr_event_count(run, "sched:sched_wak*"))
		ktr_note(run,
			 "The trace has no wakeup events, so each sleep includes the wait for a "
			 "CPU after it.");
}

static const struct ktr_need needs[] = {
	{"ftrace:funcgraph_exit", KTR_ALTERNATIVE | KTR_READ_ONLY},
	{"ftrace:function", KTR_ALTERNATIVE | KTR_READ_ONLY},
	{"probes", KTR_ALTERNATIVE | KTR_READ_ONLY},
	{0},
};

KTR_PLUGIN(.name = "functions",
	   .summary = "calls by function: total and self time, percentiles, worst call",
	   .needs = needs,
	   .record_with = "-p function_graph, -p function, -g FUNC, --kprobe or --uprobe",
	   .state_size = sizeof(struct state), .start = start, .finish = finish,
	   .help = "calls by function: total and self time, percentiles",
	   .in_summary = KTR_SUMMARY_MIDDLE, .tab = "Calls");
