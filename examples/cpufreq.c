/*
 * An example analysis: how long each CPU spends at each frequency. It follows a state through
 * losses, windows and the periods of `ktr top`, and adds spans and a counter of its own.
 *
 *   cc -shared -fPIC $(pkg-config --cflags ktr) cpufreq.c -o cpufreq.so
 *   ktr record --plugin ./cpufreq.so -a sleep 10
 *   ktr report --plugin ./cpufreq.so
 *   ktr report --plugin ./cpufreq.so --hist pstate
 *   ktr export --plugin ./cpufreq.so -o report.html
 */
#include <ktr/plugin.h>

#define EVENT "power:cpu_frequency"
#define MOST_CPUS 8192 /* that Linux can have */

enum {
	TIME_NS
};

struct cpus {
	uint32_t count;
	struct cpu {
		uint32_t mhz; /* 0 until it is set */
		uint64_t since;
		bool is_in_span, is_lost;
	} each[MOST_CPUS];
};

/* `start` and `produce` get one each. */
struct state {
	struct ktr_run *run;
	const struct ktr_field *khz, *cpu_id;
	struct cpus *cpus;
	struct ktr_tally *times;
	bool is_cut; /* a loss has cost some of the selected time */
};

static void prepare(struct ktr_run *run, struct state *state)
{
	*state = (struct state){run, ktr_field_of(run, EVENT, "state"),
				ktr_field_of(run, EVENT, "cpu_id"),
				ktr_keep(run, sizeof(struct cpus))};
}

/* The CPU that an event is about, which need not be the one that it came on. */
static struct cpu *cpu_of(struct state *state, const struct ktr_event *event, uint32_t *id)
{
	*id = ktr_event_number(event, state->cpu_id);
	if (*id >= MOST_CPUS)
		ktr_fail(state->run, "the trace sets the frequency of a CPU %u", *id);
	if (*id >= state->cpus->count)
		state->cpus->count = *id + 1;
	return &state->cpus->each[*id];
}

static const char *show_mhz(struct state *state, uint32_t mhz)
{
	return ktr_format(state->run, "%u MHz", mhz);
}

static void count_until(struct state *state, uint32_t id, uint64_t end)
{
	const struct cpu *cpu = &state->cpus->each[id];
	uint64_t ns = ktr_selected_ns(state->run, id, cpu->since, end);

	state->is_cut |= ns && cpu->is_lost;
	if (!ns || !cpu->mhz || cpu->is_lost)
		return;
	struct ktr_row *row =
		ktr_tally_row(state->times, show_mhz(state, cpu->mhz), NULL, NULL, id, NULL);

	row->sums[TIME_NS] += ns;
}

static void count_change(void *context, const struct ktr_event *event)
{
	struct state *state = context;
	uint32_t id;
	struct cpu *cpu = cpu_of(state, event, &id);

	count_until(state, id, ktr_event_time(event));
	*cpu = (struct cpu){ktr_event_number(event, state->khz) / 1000, ktr_event_time(event)};
	/* A hole that is still open may hide the very next change. */
	cpu->is_lost = !ktr_intact_since(state->run, KTR_ALL_CPUS, cpu->since);
}

/* One CPU may set another's frequency, so after any loss none is known until it is set again. */
static void count_until_loss(void *context, const struct ktr_loss *loss)
{
	struct state *state = context;

	for (uint32_t id = 0; id < state->cpus->count; id++) {
		count_until(state, id, loss->time_ns);
		state->cpus->each[id] = (struct cpu){.since = loss->time_ns, .is_lost = true};
	}
}

static void start(struct ktr_run *run, void *context)
{
	struct state *state = context;

	prepare(run, state);
	state->times = ktr_tally_new(run, "cpu", false);
	ktr_on_every_event(run, EVENT, count_change);
	ktr_on_loss(run, count_until_loss);
}

static void finish(struct ktr_run *run, void *context)
{
	static const struct ktr_column columns[] = {
		{"", NULL, KTR_GROUP},
		{"frequency", "FREQUENCY", KTR_TEXT},
		{"time_ns", "TIME", KTR_DURATION, KTR_SORTS},
		{"time_percent", "%", KTR_PERCENT},
		{0},
	};
	struct state *state = context;
	struct ktr_table *table = ktr_table_new(run, "frequencies", "Time at each CPU frequency",
						columns, state->times);

	for (uint32_t id = 0; id < state->cpus->count; id++)
		count_until(state, id, KTR_END);
	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(state->times, row));) {
		ktr_put_group(table, row->group);
		ktr_put_text(table, row->key);
		ktr_put_share(table, row->sums[TIME_NS],
			      ktr_selected_ns(run, KTR_ALL_CPUS, 0, KTR_END));
	}
	if (state->is_cut)
		ktr_warn(run, "events were lost, so some time is at no known frequency");
}

static void produce_change(void *context, const struct ktr_event *event)
{
	struct state *state = context;
	uint32_t id, mhz = ktr_event_number(event, state->khz) / 1000;
	struct cpu *cpu = cpu_of(state, event, &id);

	/* ktr itself leaves a span unpaired if a hole lies within it. */
	if (cpu->is_in_span)
		ktr_span_end(state->run, event, id);
	ktr_span_begin(state->run, event, id, show_mhz(state, mhz), NULL, id);
	if (cpu->is_in_span && ktr_intact_since(state->run, KTR_ALL_CPUS, cpu->since))
		ktr_counter(state->run, event, ktr_format(state->run, "CPU %u step (MHz)", id),
			    (double)mhz - cpu->mhz);
	*cpu = (struct cpu){mhz, ktr_event_time(event), .is_in_span = true};
}

static void produce(struct ktr_run *run, void *context)
{
	prepare(run, context);
	ktr_on_every_event(run, EVENT, produce_change);
}

static const struct ktr_need needs[] = {
	{EVENT, KTR_MACHINE_WIDE},
	{0},
};

KTR_PLUGIN(.name = "cpufreq", .summary = "time at each CPU frequency", .needs = needs,
	   .state_size = sizeof(struct state), .start = start, .finish = finish,
	   .record_help = "changes of CPU frequency", .in_summary = KTR_SUMMARY_MIDDLE,
	   .tab = "CPU frequency", .span = "pstate", .produce = produce);
