/* The scheduler: who ran, who waited for a CPU and behind whom, and who woke whom. */
#include <ktr/plugin.h>
#include <string.h>

#define KNOWN_CPUS 256

enum {
	RUN_NS,
	SWITCHES,
	PREEMPTIONS,
	MIGRATIONS,
	KNOWN_NS
};

struct state {
	struct ktr_run *run;
	/* A task's `stats` are of all its waits, and its `more_stats` of those after a wakeup. */
	struct ktr_tally *tasks, *cpus, *wakers, *irq_wakers;
	bool has_pids; /* among the wakers */
	struct ktr_row *waited;
	struct ktr_worst *worst;
	uint64_t unknown_runs;
	/* Every switch needs its CPU's row. */
	struct known_cpu {
		uint32_t number; /* from 1 */
		struct ktr_row *row;
	} known_cpus[KNOWN_CPUS];
};

static struct ktr_row *row_of_cpu(struct state *state, uint32_t cpu)
{
	struct known_cpu *known = &state->known_cpus[cpu % KNOWN_CPUS];

	if (known->number != cpu + 1)
		*known = (struct known_cpu){
			cpu + 1, ktr_tally_row(state->cpus, NULL, NULL, NULL, cpu, NULL)};
	return known->row;
}

static void on_run(void *context, const struct ktr_interval *run)
{
	struct state *state = context;
	struct ktr_row *cpu = row_of_cpu(state, run->cpu);
	bool is_idle = !ktr_task_pid(run->task);

	cpu->sums[KNOWN_NS] += run->duration_ns;
	cpu->sums[RUN_NS] += is_idle ? 0 : run->duration_ns;
	cpu->sums[SWITCHES] += !run->open_at_end;
	if (is_idle || !run->is_selected)
		return;
	struct ktr_row *task = ktr_tally_row(state->tasks, NULL, NULL, run->task, run->cpu, NULL);

	task->sums[RUN_NS] += run->duration_ns;
	task->sums[SWITCHES] += !run->open_at_end;
	task->sums[PREEMPTIONS] += !run->open_at_end && run->is_preemption;
	task->sums[MIGRATIONS] += !run->open_at_start && run->has_migrated;
	state->unknown_runs += !run->is_known;
}

static void on_sleep(void *context, const struct ktr_interval *sleep)
{
	struct state *state = context;

	if (!sleep->is_selected || sleep->open_at_end)
		return;
	if (sleep->waker)
		ktr_tally_row(state->wakers, sleep->waker, NULL, sleep->task, 0, NULL)->sums[0]++;
	else if (sleep->waker_irq)
		ktr_tally_row(state->irq_wakers, sleep->waker_irq, NULL, sleep->task, 0, NULL)
			->sums[0]++;
}

static void on_runqueue(void *context, const struct ktr_span *span)
{
	struct state *state = context;

	ktr_worst_offer(state->worst, span);
	state->waited = ktr_tally_span(state->tasks, NULL, NULL, span);
}

/* It comes right after the same wait's span of the kind runqueue. */
static void on_wakeup(void *context, const struct ktr_span *span)
{
	struct state *state = context;

	if (span->is_paired)
		ktr_stats_add(state->run, &state->waited->more_stats, span->duration_ns,
			      span->start_ns);
}

static void start(struct ktr_run *run, void *context)
{
	const char *by = ktr_grouping(run);
	bool has_pids = !by || strcmp(by, "comm") != 0;

	*(struct state *)context = (struct state){
		.run = run,
		.tasks = ktr_tally_merging(ktr_tally_new(run, "pid", true)),
		.cpus = ktr_tally_new(run, "cpu", false),
		.wakers = ktr_tally_of_counts(run, has_pids ? "pid" : by, true),
		.irq_wakers = ktr_tally_of_counts(run, has_pids ? "pid" : by, false),
		.has_pids = has_pids,
		.worst = ktr_worst_with_rivals(ktr_worst_new(run)),
	};
	ktr_on_states(run, KTR_STATE_BIT(KTR_RUNNING), on_run);
	ktr_on_states(run, KTR_STATE_BIT(KTR_BLOCKED), on_sleep);
	ktr_on_span(run, "runqueue", on_runqueue);
	ktr_on_span(run, "wakeup", on_wakeup);
}

static void make_tasks(struct ktr_run *run, struct state *state)
{
	static const struct ktr_column columns[] = {
		{"", NULL, KTR_GROUP},
		{"run_ns", "RUN", KTR_DURATION, KTR_SORTS},
		{"switches", "SWITCHES", KTR_COUNT},
		{"preemptions", "PREEMPTED", KTR_COUNT, KTR_WIDE},
		{"migrations", "MIGRATED", KTR_COUNT, KTR_WIDE},
		{"", "WAITS", KTR_STATS, KTR_WIDE},
		{"unpaired", NULL, KTR_COUNT, KTR_HIDDEN},
		{0},
	};
	static const struct ktr_column wakeup_columns[] = {
		{"", NULL, KTR_GROUP},
		{"", "WAKEUPS", KTR_STATS, KTR_SORTS},
		{0},
	};
	struct ktr_table *table = ktr_table_new(run, "tasks", "Tasks, and their waits for a CPU",
						columns, state->tasks);
	struct ktr_table *wakeups =
		ktr_table_new(run, "wakeups", "Wakeup latency", wakeup_columns, state->tasks);
	uint64_t unpaired = 0;

	ktr_table_limit(wakeups, 10);
	for (const struct ktr_row *row = NULL; (row = ktr_tally_drain(state->tasks, row));) {
		ktr_put_group(table, row->group);
		for (int sum = RUN_NS; sum <= MIGRATIONS; sum++)
			ktr_put_number(table, row->sums[sum]);
		ktr_put_stats(table, row->stats);
		ktr_put_number(table, row->unpaired);
		unpaired += row->unpaired;
		if (row->more_stats) {
			ktr_put_group(wakeups, row->group);
			ktr_put_stats(wakeups, row->more_stats);
		}
	}
	ktr_note_unpaired(run, unpaired, "wait");
	ktr_note_unpaired(run, state->unknown_runs, "run");
}

static void make_cpus(struct ktr_run *run, struct state *state)
{
	bool is_known = ktr_sees_all_tasks(run);
	const struct ktr_column columns[] = {
		{"", NULL, KTR_GROUP, KTR_SORTS},           {"busy_ns", "BUSY", KTR_DURATION},
		{"busy_percent", "SHARE", KTR_PERCENT},     {"switches", "SWITCHES", KTR_COUNT},
		{"switches_per_s", "PER SECOND", KTR_REAL}, {0},
	};
	struct ktr_table *table = ktr_table_new(run, "cpus", "CPUs", columns, state->cpus);

	ktr_table_fix_limit(table, 0);
	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(state->cpus, row));) {
		double known_ns = (double)row->sums[KNOWN_NS],
		       seconds = (double)ktr_duration(run) / 1e9;

		ktr_put_group(table, row->group);
		ktr_put_number_if(table, is_known, row->sums[RUN_NS]);
		ktr_put_real_if(table, is_known && known_ns > 0,
				100 * (double)row->sums[RUN_NS] / known_ns);
		ktr_put_number_if(table, is_known, row->sums[SWITCHES]);
		ktr_put_real_if(table, is_known && seconds > 0,
				(double)row->sums[SWITCHES] / seconds);
	}
	if (!is_known)
		ktr_note(
			run,
			"Only some tasks were recorded. Record with -a to see how busy each CPU was, and who "
			"held it during a wait. The times of a task that a pid filter left out are unreliable.");
}

static void put_wakers(const struct state *state, struct ktr_table *table, struct ktr_tally *wakers)
{
	bool are_tasks = wakers == state->wakers;

	for (const struct ktr_row *row = NULL; (row = ktr_tally_drain(wakers, row));) {
		const struct ktr_task *woken = ktr_group_task(row->group);

		ktr_put_number_if(table, are_tasks && state->has_pids,
				  are_tasks ? ktr_task_pid(row->key) : 0);
		ktr_put_text(table,
			     are_tasks ? ktr_task_comm(row->key)
				       : ktr_format(state->run, "[%s]", (const char *)row->key));
		ktr_put_number_if(table, state->has_pids, ktr_task_pid(woken));
		ktr_put_text(table, ktr_task_comm(woken));
		ktr_put_number(table, row->sums[0]);
	}
}

static void make_wakers(struct ktr_run *run, struct state *state)
{
	static const struct ktr_column columns[] = {
		{"waker_pid", "PID", KTR_INTEGER},
		{"waker", "WAKER", KTR_TEXT},
		{"pid", "PID", KTR_INTEGER},
		{"comm", "WOKEN", KTR_TEXT},
		{"count", "TIMES", KTR_COUNT, KTR_SORTS},
		{0},
	};
	struct ktr_table *table = ktr_table_new(run, "wakers", "Who wakes whom", columns, NULL);

	ktr_table_limit(table, 10);
	put_wakers(state, table, state->wakers);
	put_wakers(state, table, state->irq_wakers);
}

static void finish(struct ktr_run *run, void *context)
{
	struct state *state = context;

	make_tasks(run, state);
	make_cpus(run, state);
	make_wakers(run, state);
	ktr_worst_table(state->worst, "worst_delays", "Longest waits for a CPU", "held_by");
	if (!ktr_event_count(run, "sched:sched_wak*"))
		ktr_note(
			run,
			"The trace has no wakeup events, so only the waits after a preemption are counted.");
}

static const struct ktr_need needs[] = {
	{"sched:sched_switch"},
	{"sched:sched_waking", KTR_OPTIONAL},
	{"sched:sched_wakeup_new", KTR_OPTIONAL},
	{"sched:sched_migrate_task", KTR_OPTIONAL},
	{"sched:sched_process_exec", KTR_OPTIONAL},
	{"task:task_newtask", KTR_OPTIONAL},
	{"task:task_rename", KTR_OPTIONAL},
	{0},
};

KTR_PLUGIN(.name = "sched", .summary = "run time, switches and waits for a CPU, by task and by CPU",
	   .needs = needs, .state_size = sizeof(struct state), .start = start, .finish = finish,
	   .help = "run time, switches and waits for a CPU",
	   .record_help = "who runs, and who waits for a CPU", .in_summary = KTR_SUMMARY_MIDDLE,
	   .summary_title = "Run time", .tab = "Scheduler");
