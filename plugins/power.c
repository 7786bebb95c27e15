/* Each CPU's time in idle states and at each frequency. */
#include <stdlib.h>
#include <string.h>

#include "power_ends.h"
#include "reader.h"

#define IDLE "power:cpu_idle"
#define FREQUENCY "power:cpu_frequency"
#define STATE_NAME "ktr:idle_state"
#define FIRST_FREQUENCY "ktr:frequency"

#define MOST_CPUS 8192 /* that Linux can have */
#define MOST_STATES 10 /* of cpuidle */
#define LEAVES_IDLE UINT32_MAX

enum {
	TIME_NS,
	BUSY_NS,
	KHZ
};

enum phase {
	UNSEEN, /* since the start, or a loss */
	AWAKE,
	ASLEEP,
};

struct cpu {
	enum phase phase;
	uint32_t state;
	uint64_t since; /* in that phase */
	uint32_t khz;   /* 0 if unknown */
	uint64_t khz_counted_to;
	const struct ktr_task *idle_task;
	const char *names[MOST_STATES];
	struct idle_end end;
};

struct cpus {
	uint32_t count;
	struct cpu each[MOST_CPUS];
};

struct state {
	struct ktr_run *run;
	struct cpus *cpus;
	const struct ktr_field *idle_state, *khz, *khz_cpu;
	/* Of `produce`. */
	struct ktr_spans *periods;
	/* Of `start`. Each total is grouped as the tally before it. */
	struct ktr_tally *idle, *idle_total, *by_cpu, *cpu_total, *frequencies;
	struct idle_ends ends;
	bool has_lost_time;
};

static const char busy[] = "busy", unknown_state[] = "unknown";

/* As in sysfs. Equal names have equal addresses. */
static const char *state_key(struct ktr_run *run, uint32_t state)
{
	static const char usual[MOST_STATES][8] = {"state0", "state1", "state2", "state3",
						   "state4", "state5", "state6", "state7",
						   "state8", "state9"};

	return state < MOST_STATES ? usual[state] : ktr_format(run, "state%u", state);
}

/* The way back. LEAVES_IDLE stands for an unknown one. */
static uint32_t state_number(const char *name)
{
	return strcmp(name, unknown_state) ? strtoul(name + strlen("state"), NULL, 10)
					   : LEAVES_IDLE;
}

static struct cpu *cpu_of(struct state *state, uint32_t id)
{
	if (id >= MOST_CPUS)
		ktr_fail(state->run, "the trace has events of a CPU %u", id);
	if (id >= state->cpus->count)
		state->cpus->count = id + 1;
	return &state->cpus->each[id];
}

static void prepare(struct ktr_run *run, struct state *state)
{
	*state = (struct state){
		run, ktr_keep(run, sizeof(struct cpus)), ktr_field_of(run, IDLE, "state"),
		ktr_field_of(run, FREQUENCY, "state"), ktr_field_of(run, FREQUENCY, "cpu_id")};
}

/* Under some drivers, the code that halts the CPU reports the same period once more. */
static bool is_repeat(const struct state *state, const struct cpu *cpu, uint32_t id, bool leaves)
{
	return cpu->phase == (leaves ? AWAKE : ASLEEP) &&
	       ktr_intact_since(state->run, id, cpu->since);
}

static void produce_period(void *context, const struct ktr_event *event)
{
	struct state *state = context;
	uint32_t id = ktr_event_cpu(event), entered = ktr_event_number(event, state->idle_state);
	struct cpu *cpu = cpu_of(state, id);
	bool leaves = entered == LEAVES_IDLE;

	if (is_repeat(state, cpu, id, leaves))
		return;
	if (leaves)
		ktr_spans_end(state->periods, event, id, unknown_state);
	else
		ktr_spans_begin(state->periods, event, id, state_key(state->run, entered));
	cpu->phase = leaves ? AWAKE : ASLEEP;
	cpu->since = ktr_event_time(event);
}

static void produce(struct ktr_run *run, void *context)
{
	struct state *state = context;

	prepare(run, state);
	state->periods = ktr_spans_of(run, "idle");
	ktr_on_every_event(run, IDLE, produce_period);
}

static void on_period(void *context, const struct ktr_span *span)
{
	struct state *state = context;

	/* An end of the trace cuts one on nearly every CPU, and its time is counted all the same.
	 */
	if (!span->is_paired)
		return;
	const char *key = state_key(state->run, state_number(span->name));
	struct ktr_span unlabelled = *span;

	/* The time in a state has no fields to be grouped by. */
	unlabelled.label = NULL;
	ktr_tally_span(state->idle, key, NULL, &unlabelled);
	ktr_tally_span(state->by_cpu, key, NULL, &unlabelled);
}

static void count_frequency(struct state *state, uint32_t id, uint64_t until)
{
	struct cpu *cpu = &state->cpus->each[id];
	uint64_t ns = cpu->khz ? ktr_selected_ns(state->run, id, cpu->khz_counted_to, until) : 0;

	if (until != KTR_END)
		cpu->khz_counted_to = until;
	if (!ns)
		return;
	struct ktr_row *row = ktr_tally_row(state->frequencies,
					    ktr_format(state->run, "%.10g MHz", cpu->khz / 1000.0),
					    NULL, NULL, id, NULL);

	row->sums[TIME_NS] += ns;
	row->sums[BUSY_NS] += cpu->phase == AWAKE ? ns : 0;
	row->sums[KHZ] = cpu->khz;
	row->data = cpu;
}

static void count_phase(struct state *state, uint32_t id, uint64_t until)
{
	struct cpu *cpu = &state->cpus->each[id];
	uint64_t ns = ktr_selected_ns(state->run, id, cpu->since, until);
	struct ktr_tally *tallies[] = {state->idle, state->idle_total, state->by_cpu,
				       state->cpu_total};

	count_frequency(state, id, until);
	if (!ns || cpu->phase == UNSEEN)
		return;
	const char *key = cpu->phase == AWAKE         ? busy
			  : cpu->state == LEAVES_IDLE ? unknown_state
						      : state_key(state->run, cpu->state);

	for (size_t i = 0; i < sizeof(tallies) / sizeof(*tallies); i++) {
		struct ktr_row *row = ktr_tally_row(tallies[i], i % 2 ? NULL : key, NULL,
						    cpu->idle_task, id, NULL);

		row->sums[TIME_NS] += ns;
		row->data = cpu;
	}
}

static void on_idle(void *context, const struct ktr_event *event)
{
	struct state *state = context;
	uint32_t id = ktr_event_cpu(event), entered = ktr_event_number(event, state->idle_state);
	uint64_t now = ktr_event_time(event);
	struct cpu *cpu = cpu_of(state, id);
	bool leaves = entered == LEAVES_IDLE;

	cpu->idle_task = ktr_event_task(event);
	if (is_repeat(state, cpu, id, leaves) || !ktr_intact_since(state->run, id, now))
		return;
	/* A first event also tells what came before it, but not which idle state. */
	if (cpu->phase == UNSEEN) {
		cpu->phase = leaves ? ASLEEP : AWAKE;
		cpu->state = LEAVES_IDLE;
	}
	count_phase(state, id, now);
	if (leaves) {
		cpu->end.idle_ns = now - cpu->since;
	} else {
		idle_end_count(&state->ends, &cpu->end, id, now, NULL);
		cpu->end.is_sought = true;
	}
	cpu->phase = leaves ? AWAKE : ASLEEP;
	cpu->state = entered;
	cpu->since = now;
}

/* A CPU that is busy throughout has no idle events. */
static struct cpu *cpu_at(struct state *state, const struct ktr_event *event)
{
	struct cpu *cpu = cpu_of(state, ktr_event_cpu(event));

	if (cpu->phase == UNSEEN && ktr_task_pid(ktr_event_task(event)) &&
	    ktr_intact_since(state->run, ktr_event_cpu(event), cpu->since))
		cpu->phase = AWAKE;
	return cpu;
}

static void on_interrupt(void *context, const struct ktr_event *event)
{
	struct state *state = context;

	idle_end_note_interrupt(&state->ends, &cpu_at(state, event)->end, event);
}

static void on_timer(void *context, const struct ktr_event *event)
{
	struct state *state = context;

	idle_end_note_timer(&state->ends, &cpu_at(state, event)->end, event);
}

static void on_switch(void *context, const struct ktr_event *event)
{
	struct state *state = context;
	struct cpu *cpu = cpu_at(state, event);

	if (cpu->phase == AWAKE)
		idle_end_count(&state->ends, &cpu->end, ktr_event_cpu(event), ktr_event_time(event),
			       event);
}

/* The CPU that an event is about, which need not be the one that it came on; or NULL. */
static struct cpu *cpu_named(struct state *state, uint64_t id)
{
	if (id < MOST_CPUS)
		return cpu_of(state, id);
	ktr_warn(state->run, "an event names a CPU that cannot exist");
	return NULL;
}

static void set_frequency(struct state *state, const struct ktr_event *event, struct cpu *cpu,
			  uint32_t khz)
{
	uint64_t now = ktr_event_time(event);

	count_frequency(state, cpu - state->cpus->each, now);
	/* A hole that is still open may hide the very next change. */
	cpu->khz = ktr_intact_since(state->run, KTR_ALL_CPUS, now) ? khz : 0;
}

static void on_frequency(void *context, const struct ktr_event *event)
{
	struct state *state = context;
	struct cpu *cpu = cpu_named(state, ktr_event_number(event, state->khz_cpu));

	if (cpu)
		set_frequency(state, event, cpu, ktr_event_number(event, state->khz));
}

static uint64_t number_of(struct ktr_run *run, const struct ktr_event *event, const char *field)
{
	return ktr_event_number(event, ktr_field_of(run, ktr_event_name(event), field));
}

/* The recorder read it a moment ago, so a change that the kernel has reported comes first. */
static void on_first_frequency(void *context, const struct ktr_event *event)
{
	struct state *state = context;
	struct cpu *cpu = cpu_named(state, number_of(state->run, event, "cpu_id"));

	if (cpu && !cpu->khz)
		set_frequency(state, event, cpu, number_of(state->run, event, "khz"));
}

static void on_state_name(void *context, const struct ktr_event *event)
{
	struct state *state = context;
	struct cpu *cpu = cpu_named(state, number_of(state->run, event, "cpu_id"));
	uint64_t number = number_of(state->run, event, "state");

	if (cpu && number < MOST_STATES)
		cpu->names[number] =
			ktr_event_text(event, ktr_field_of(state->run, STATE_NAME, "name"));
}

/* One CPU may set another's frequency, so after any loss none is known until it is set again. */
static void on_loss(void *context, const struct ktr_loss *loss)
{
	struct state *state = context;
	struct cpu *cpu = cpu_of(state, loss->cpu);

	count_phase(state, loss->cpu, loss->time_ns);
	state->has_lost_time |=
		loss->is_over && ktr_selected_ns(state->run, KTR_ALL_CPUS, cpu->since, KTR_END);
	cpu->phase = UNSEEN;
	cpu->since = loss->time_ns;
	cpu->end = (struct idle_end){0};
	for (uint32_t id = 0; id < state->cpus->count; id++) {
		count_frequency(state, id, loss->time_ns);
		state->cpus->each[id].khz = 0;
	}
}

static void start(struct ktr_run *run, void *context)
{
	struct state *state = context;

	prepare(run, state);
	state->idle = ktr_tally_new(run, NULL, true);
	state->idle_total = ktr_tally_new(run, NULL, true);
	state->by_cpu = ktr_tally_new(run, "cpu", false);
	state->cpu_total = ktr_tally_new(run, "cpu", false);
	state->frequencies = ktr_tally_new(run, "cpu", false);
	state->ends = idle_ends_new(run);
	ktr_on_span(run, "idle", on_period);
	ktr_on_every_event(run, IDLE, on_idle);
	ktr_on_every_event(run, FREQUENCY, on_frequency);
	ktr_on_every_event(run, FIRST_FREQUENCY, on_first_frequency);
	ktr_on_every_event(run, STATE_NAME, on_state_name);
	ktr_on_every_event(run, "irq:irq_handler_entry", on_interrupt);
	ktr_on_every_event(run, "irq_vectors:*_entry", on_interrupt);
	ktr_on_every_event(run, "ipi:ipi_entry", on_interrupt);
	ktr_on_every_event(run, "timer:hrtimer_expire_entry", on_timer);
	ktr_on_every_event(run, "sched:sched_switch", on_switch);
	ktr_on_loss(run, on_loss);
}

/* Such as "C6": that of one CPU, or with NULL that which all agree on. */
static const char *name_of(const struct cpus *cpus, const struct cpu *only, const char *key)
{
	uint32_t number = key == busy ? LEAVES_IDLE : state_number(key);
	const char *name = NULL;

	if (number >= MOST_STATES)
		return NULL;
	if (only)
		return only->names[number];
	for (uint32_t id = 0; id < cpus->count; id++) {
		const char *other = cpus->each[id].names[number];

		if (name && other && other != name)
			return NULL;
		name = other ? other : name;
	}
	return name;
}

static void make_idle(struct state *state, bool is_by_cpu)
{
	static const struct ktr_column columns[] = {
		{"", NULL, KTR_GROUP},
		{"state", "STATE", KTR_TEXT},
		{"name", "NAME", KTR_TEXT, KTR_DETAIL},
		{"time_ns", "TIME", KTR_DURATION, KTR_SORTS},
		{"time_percent", "%", KTR_PERCENT},
		{"count", "PERIODS", KTR_COUNT},
		{"p50_ns", "P50", KTR_DURATION},
		{"p99_ns", "P99", KTR_DURATION},
		{"max_ns", "MAX", KTR_DURATION},
		{0},
	};
	struct ktr_tally *tally = is_by_cpu ? state->by_cpu : state->idle;
	struct ktr_tally *totals = is_by_cpu ? state->cpu_total : state->idle_total;
	struct ktr_table *table =
		ktr_table_new(state->run, is_by_cpu ? "idle_cpus" : "idle",
			      is_by_cpu ? "Idle states by CPU" : "Idle states", columns, tally);

	if (!ktr_event_count(state->run, IDLE))
		return;
	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(tally, row));) {
		const struct ktr_row *total = ktr_tally_largest(totals, NULL, row->group, TIME_NS);
		const struct cpu *cpu = is_by_cpu ? row->data : NULL;
		uint64_t count = ktr_stats_count(row->stats);

		ktr_put_group(table, row->group);
		ktr_put_text(table, row->key);
		ktr_put_text(table, name_of(state->cpus, cpu, row->key));
		ktr_put_share(table, row->sums[TIME_NS], total ? total->sums[TIME_NS] : 0);
		ktr_put_number_if(table, row->key != busy, count);
		ktr_put_number_if(table, count, ktr_stats_percentile(row->stats, 500));
		ktr_put_number_if(table, count, ktr_stats_percentile(row->stats, 990));
		ktr_put_number_if(table, count, count ? ktr_stats_at_rank(row->stats, count) : 0);
		ktr_table_rank(table, cpu ? cpu - state->cpus->each : 0);
	}
}

static void make_frequencies(struct state *state)
{
	static const struct ktr_column columns[] = {
		{"", NULL, KTR_GROUP},
		{"frequency", "FREQUENCY", KTR_TEXT},
		{"khz", NULL, KTR_INTEGER, KTR_HIDDEN},
		{"time_ns", "TIME", KTR_DURATION, KTR_SORTS},
		{"time_percent", "%", KTR_PERCENT},
		{"busy_ns", "BUSY", KTR_DURATION},
		{0},
	};
	struct ktr_run *run = state->run;
	struct ktr_table *table = ktr_table_new(run, "cpu_frequencies", "Time at each frequency",
						columns, state->frequencies);
	bool has_idle = ktr_event_count(run, IDLE);

	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(state->frequencies, row));) {
		ktr_put_group(table, row->group);
		ktr_put_text(table, row->key);
		ktr_put_number(table, row->sums[KHZ]);
		ktr_put_share(table, row->sums[TIME_NS], ktr_duration(run));
		ktr_put_number_if(table, has_idle, row->sums[BUSY_NS]);
		ktr_table_rank(table, (const struct cpu *)row->data - state->cpus->each);
	}
}

static void finish(struct ktr_run *run, void *context)
{
	struct state *state = context;
	bool has_idle = ktr_event_count(run, IDLE);

	for (uint32_t id = 0; id < state->cpus->count; id++)
		count_phase(state, id, KTR_END);
	/* The first is the main table. */
	if (!has_idle)
		make_frequencies(state);
	make_idle(state, false);
	make_idle(state, true);
	idle_ends_table(&state->ends);
	if (has_idle)
		make_frequencies(state);
	else
		ktr_note(run, "The trace has no cpu_idle events.");
	if (!ktr_tally_next(state->frequencies, NULL))
		ktr_note(run,
			 "The trace shows no CPU frequency. The kernel reports only those that "
			 "it sets itself.");
	if (state->has_lost_time)
		ktr_note(run, "Left out: the time in which events were lost, and after it each "
			      "CPU's frequency until that is next set.");
}

#define EVERYWHERE (KTR_MACHINE_WIDE | KTR_OPTIONAL)

/* Exits are for the other views: they would take an entry alone for a handler that never ends. */
static const struct ktr_need needs[] = {
	{IDLE, KTR_MACHINE_WIDE | KTR_ALTERNATIVE},
	{FREQUENCY, KTR_MACHINE_WIDE | KTR_ALTERNATIVE},
	{STATE_NAME, KTR_OPTIONAL},
	{"irq:irq_handler_e*", EVERYWHERE},
	{"irq_vectors:*_entry", EVERYWHERE},
	{"irq_vectors:*_exit", EVERYWHERE},
	{"ipi:ipi_e*", EVERYWHERE},
	{"timer:hrtimer_expire_entry", EVERYWHERE},
	{"sched:sched_switch", EVERYWHERE},
	{0},
};

static const struct ktr_span_kind spans[] = {
	{"idle", KTR_OF_CPU},
	{0},
};

KTR_PLUGIN(.name = "power",
	   .summary = "time in idle states and at each frequency, and who ends the idling",
	   .needs = needs, .state_size = sizeof(struct state), .start = IF_READER(start),
	   .finish = IF_READER(finish),
	   .record_help = "idle states, CPU frequencies and what wakes each CPU",
	   .in_summary = KTR_SUMMARY_MIDDLE, .tab = "Power", .produce = produce, .spans = spans);
