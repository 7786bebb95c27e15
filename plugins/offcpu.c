/* Time asleep and time waiting for a CPU, by the stack at which the CPU was left. */
#include <ktr/plugin.h>
#include <string.h>

enum {
	RUNQUEUE_NS,
	OPEN,
	OPEN_NS,
	BLOCKED_NS,
	IS_IRQ,
	ESTIMATED_NS
};

/* Idle kernel threads, and sleeps whose start is unknown, would drown what matters. */
enum {
	RANK_USUAL,
	RANK_UNKNOWN,
	RANK_IDLE
};

struct state {
	struct ktr_run *run;
	struct ktr_tally *stacks, *tasks, *wakers, *places;
	struct ktr_worst *worst;
	const char *preempted;
	uint64_t unknown, clipped, estimated_ns;
	bool has_stacks;
};

static const char *place_of(const struct ktr_stack *stack)
{
	const struct ktr_function *place = ktr_stack_place(stack);

	return place ? place->name : NULL;
}

static void add_to_stack(struct state *state, const struct ktr_interval *interval, const char *name)
{
	struct ktr_row *row = ktr_tally_row(state->stacks, interval->stack, name, interval->task,
					    interval->cpu, NULL);
	bool is_open = interval->open_at_start || interval->open_at_end;

	ktr_stats_add(state->run, &row->stats, interval->duration_ns, interval->start_ns);
	row->sums[OPEN] += is_open;
	row->sums[OPEN_NS] += is_open ? interval->duration_ns : 0;
	row->sums[ESTIMATED_NS] += interval->is_stack_estimated ? interval->duration_ns : 0;
	state->has_stacks |= interval->stack != NULL;
}

static void note_waker(struct state *state, const struct ktr_interval *sleep)
{
	const void *waker = sleep->waker ? (const void *)sleep->waker : sleep->waker_irq;

	if (!waker)
		return;
	/* Rows may yet be merged, so wakers are kept by what no merge changes. */
	const void *place =
		ktr_tally_row(state->places, sleep->stack, sleep->sleep_state, NULL, 0, NULL);
	struct ktr_row *row =
		ktr_tally_row(state->wakers, place, waker, sleep->task, sleep->cpu, NULL);

	row->sums[BLOCKED_NS] += sleep->duration_ns;
	row->sums[IS_IRQ] = !sleep->waker;
}

static void offer_as_worst(struct state *state, const struct ktr_interval *sleep)
{
	struct ktr_span span = {"offcpu",
				sleep->sleep_state,
				.task = sleep->task,
				.cpu = sleep->cpu,
				.is_paired = !sleep->open_at_start && !sleep->open_at_end &&
					     *sleep->sleep_state != 'I',
				.start_ns = sleep->start_ns,
				.duration_ns = sleep->duration_ns};
	const char **place = ktr_worst_offer(state->worst, &span);

	if (place)
		*place = place_of(sleep->stack);
}

static void on_interval(void *context, const struct ktr_interval *interval)
{
	struct state *state = context;

	if (!interval->is_selected)
		return;
	state->unknown += !interval->is_known;
	if (!interval->is_known || interval->duration_ns < ktr_min_duration(state->run))
		return;
	struct ktr_row *task =
		ktr_tally_row(state->tasks, NULL, NULL, interval->task, interval->cpu, NULL);

	task->sums[interval->state == KTR_BLOCKED ? BLOCKED_NS : RUNQUEUE_NS] +=
		interval->duration_ns;
	if (interval->state == KTR_BLOCKED) {
		add_to_stack(state, interval, interval->sleep_state);
		note_waker(state, interval);
		offer_as_worst(state, interval);
	} else if (interval->is_preemption) {
		add_to_stack(state, interval, state->preempted);
	}
}

static void start(struct ktr_run *run, void *context)
{
	*(struct state *)context = (struct state){
		.run = run,
		.stacks = ktr_tally_merging(ktr_tally_new(run, "comm", true)),
		.wakers = ktr_tally_merging(ktr_tally_new(run, "comm", true)),
		.tasks = ktr_tally_merging(ktr_tally_new(run, "pid", true)),
		.places = ktr_tally_new(run, NULL, false),
		.worst = ktr_worst_new(run),
		.preempted = "R",
	};
	ktr_on_states(run, KTR_STATE_BIT(KTR_RUNNABLE) | KTR_STATE_BIT(KTR_BLOCKED), on_interval);
}

static void put_waker(struct state *state, struct ktr_table *table, const struct ktr_row *row)
{
	const void *place = ktr_tally_row(state->places, row->key, row->subkey, NULL, 0, NULL);
	const struct ktr_row *most =
		ktr_tally_largest(state->wakers, place, row->group, BLOCKED_NS);

	if (most && most->sums[IS_IRQ])
		ktr_put_text(table, ktr_format(state->run, "[%s]", (const char *)most->subkey));
	else
		ktr_put_task(table, most ? most->subkey : NULL);
}

static bool is_of_kernel_thread(const struct ktr_stack *stack)
{
	for (size_t i = ktr_stack_depth(stack); i-- && ktr_stack_frame(stack, i)->in_kernel;)
		if (!strcmp(ktr_stack_frame(stack, i)->name, "kthread"))
			return true;
	return false;
}

static uint32_t rank_of(const struct state *state, const char *name, const struct ktr_stack *stack)
{
	if (*name == 'I' || strchr(name, 'N') || (*name == 'S' && is_of_kernel_thread(stack)))
		return RANK_IDLE;
	/* Where stacks were taken of a command alone, the others are the rest of the machine. */
	return *name == '?' || (*name == 'S' && state->has_stacks && !stack) ? RANK_UNKNOWN
									     : RANK_USUAL;
}

static void make_stacks(struct ktr_run *run, struct state *state, bool of_preemptions)
{
	static const struct ktr_column columns[] = {
		{"", NULL, KTR_GROUP},
		{"state", "STATE", KTR_TEXT},
		{"", "COUNT", KTR_STATS, KTR_SORTS | KTR_WIDE},
		{"clipped", "CLIPPED", KTR_COUNT, KTR_UNLESS_ZERO},
		{"clipped_ns", NULL, KTR_DURATION, KTR_HIDDEN},
		{"estimated_ns", "ESTIMATED", KTR_DURATION, KTR_UNLESS_ZERO},
		{"function", "IN", KTR_TEXT},
		{"waker", "WOKEN BY", KTR_TEXT, KTR_WIDE | KTR_DETAIL},
		{"stack", NULL, KTR_STACK},
		{0},
	};
	struct ktr_table *table =
		ktr_table_new(run, of_preemptions ? "preemptions" : "stacks",
			      of_preemptions ? "Time preempted, by stack" : "Time asleep, by stack",
			      columns, state->stacks);

	ktr_table_limit(table, of_preemptions ? 3 : 10);
	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(state->stacks, row));) {
		const char *name = row->subkey;

		if ((name == state->preempted) != of_preemptions)
			continue;
		ktr_put_group(table, row->group);
		ktr_put_text(table, name);
		ktr_table_rank(table, rank_of(state, name, row->key));
		ktr_put_stats(table, row->stats);
		ktr_put_number(table, row->sums[OPEN]);
		ktr_put_number(table, row->sums[OPEN_NS]);
		ktr_put_number(table, row->sums[ESTIMATED_NS]);
		ktr_put_text(table, place_of(row->key));
		put_waker(state, table, row);
		ktr_put_stack(table, row->key);
		state->clipped += row->sums[OPEN];
		state->estimated_ns += row->sums[ESTIMATED_NS];
	}
}

static void make_tasks(struct ktr_run *run, struct state *state)
{
	static const struct ktr_column columns[] = {
		{"", NULL, KTR_GROUP},
		{"blocked_ns", "ASLEEP", KTR_DURATION},
		{"runqueue_ns", "WAITING FOR A CPU", KTR_DURATION, KTR_SORTS},
		{0},
	};
	struct ktr_table *table =
		ktr_table_new(run, "offcpu_tasks", "Time off the CPU", columns, state->tasks);

	ktr_table_limit(table, 10);
	for (const struct ktr_row *row = NULL; (row = ktr_tally_drain(state->tasks, row));) {
		ktr_put_group(table, row->group);
		ktr_put_number(table, row->sums[BLOCKED_NS]);
		ktr_put_number(table, row->sums[RUNQUEUE_NS]);
	}
}

static void finish(struct ktr_run *run, void *context)
{
	struct state *state = context;

	make_stacks(run, state, false);
	make_stacks(run, state, true);
	make_tasks(run, state);
	ktr_worst_table(state->worst, "worst_sleeps", "Longest sleeps", "function");
	ktr_note_unpaired(run, state->unknown, "interval");
	if (state->clipped)
		ktr_note(
			run,
			"CLIPPED counts those that go on beyond an end of the trace: only the part within it is "
			"counted. The state ? is a sleep that began before it.");
	if (state->estimated_ns)
		ktr_note(
			run,
			"ESTIMATED is time that is exact, but whose stack was pieced together from like "
			"ones. 'ktr record --offcpu' takes a whole stack at every switch.");
	if (!state->has_stacks && !ktr_event_count(run, "ktr:stack"))
		ktr_note(
			run,
			"The trace has no stacks at its context switches. Record with --offcpu for them.");
	if (!ktr_event_count(run, "sched:sched_wak*"))
		ktr_note(
			run,
			"The trace has no wakeup events, so each sleep includes the wait for a CPU after it.");
}

static const struct ktr_need needs[] = {
	{"sched:sched_switch", KTR_WITH_STACK},
	{"sched:sched_waking", KTR_OPTIONAL},
	{"sched:sched_wakeup_new", KTR_OPTIONAL},
	{"task:task_newtask", KTR_OPTIONAL},
	{0},
};

KTR_PLUGIN(.name = "offcpu", .summary = "time asleep or preempted, by stack, with who ended it",
	   .needs = needs, .state_size = sizeof(struct state), .start = start, .finish = finish,
	   .help = "time asleep or preempted, by stack",
	   .record_help = "where tasks block, with stacks", .in_summary = KTR_SUMMARY_MIDDLE,
	   .summary_title = "Time asleep", .tab = "Off-CPU");
