/* What the osnoise tracer's threads lost of their CPUs, as in `rtla osnoise`, and to whom. */
#include <ktr/plugin.h>

#include "noise.h"

#define SAMPLE "ftrace:osnoise"
#define GAP "osnoise:sample_threshold"
#define NS_PER_US 1000

/* The fields of a sample, which are a row's sums too. */
enum {
	RUNTIME,
	NOISE,
	MAX_SINGLE,
	FIRST_COUNT,
	FIELDS = FIRST_COUNT + 5
};

static const char *const field_names[FIELDS] = {
	"runtime",   "noise",     "max_sample",    "hw_count",
	"nmi_count", "irq_count", "softirq_count", "thread_count",
};

struct state {
	struct ktr_run *run;
	const struct ktr_field *fields[FIELDS], *gap_ns, *interference;
	struct noise_fields noise;
	struct ktr_tally *cpus, *sources;
	uint64_t gaps_ns, named_ns;
};

static void on_sample(void *context, const struct ktr_event *event)
{
	struct state *state = context;
	struct ktr_row *row =
		ktr_tally_row(state->cpus, NULL, NULL, NULL, ktr_event_cpu(event), NULL);
	uint64_t values[FIELDS], now = ktr_event_time(event);

	for (size_t i = 0; i < FIELDS; i++)
		row->sums[i] += values[i] = ktr_event_number(event, state->fields[i]) *
					    (i < FIRST_COUNT ? NS_PER_US : 1);
	ktr_stats_add(state->run, &row->stats, values[NOISE], now);
	ktr_stats_add(state->run, &row->more_stats, values[MAX_SINGLE], now);
}

static void add_noise(struct state *state, const struct ktr_event *event, struct noise noise)
{
	state->named_ns += noise.duration_ns;
	if (noise.duration_ns < ktr_min_duration(state->run))
		return;
	struct ktr_row *row = ktr_tally_row(state->sources, noise.source, noise.name,
					    ktr_event_task(event), ktr_event_cpu(event), NULL);

	ktr_stats_add(state->run, &row->stats, noise.duration_ns, ktr_event_time(event));
}

static void on_noise(void *context, const struct ktr_event *event)
{
	struct state *state = context;

	add_noise(state, event, noise_in(&state->noise, event));
}

/* A gap in which the kernel did nothing is put down to the hardware, or the hypervisor. */
static void on_gap(void *context, const struct ktr_event *event)
{
	struct state *state = context;

	state->gaps_ns += ktr_event_number(event, state->gap_ns);
	if (!ktr_event_number(event, state->interference))
		add_noise(state, event,
			  (struct noise){"hw", "hardware or hypervisor",
					 ktr_event_number(event, state->gap_ns)});
}

static void start(struct ktr_run *run, void *context)
{
	struct state *state = context;

	*state = (struct state){run,
				.gap_ns = ktr_field_of(run, GAP, "duration"),
				.interference = ktr_field_of(run, GAP, "interference"),
				.noise = noise_fields_of(run),
				.cpus = ktr_tally_new(run, "cpu", false),
				.sources = ktr_tally_merging(ktr_tally_new(run, NULL, true))};
	for (size_t i = 0; i < FIELDS; i++)
		state->fields[i] = ktr_field_of(run, SAMPLE, field_names[i]);
	ktr_on_event(run, SAMPLE, on_sample);
	ktr_on_event(run, NOISE_EVENTS, on_noise);
	ktr_on_event(run, GAP, on_gap);
}

static uint64_t largest(const struct ktr_stats *stats)
{
	return ktr_stats_at_rank(stats, ktr_stats_count(stats));
}

static void make_cpus(struct state *state)
{
	static const struct ktr_column columns[] = {
		{"", NULL, KTR_GROUP},
		{"periods", "PERIODS", KTR_COUNT, KTR_WIDE},
		{"runtime_ns", "RUNTIME", KTR_DURATION},
		{"noise_ns", "NOISE", KTR_DURATION, KTR_SORTS},
		{"available_percent", "AVAILABLE", KTR_PERCENT},
		{"max_noise_ns", "MAX NOISE", KTR_DURATION, KTR_WIDE},
		{"max_single_ns", "MAX SINGLE", KTR_DURATION},
		{"hw", "HW", KTR_COUNT},
		{"nmi", "NMI", KTR_COUNT},
		{"irq", "IRQ", KTR_COUNT},
		{"softirq", "SOFTIRQ", KTR_COUNT},
		{"thread", "THREAD", KTR_COUNT},
		{0},
	};
	struct ktr_table *table =
		ktr_table_new(state->run, "osnoise", "Noise by CPU", columns, state->cpus);
	const struct ktr_row *row = ktr_tally_next(state->cpus, NULL);

	if (!row)
		ktr_note(state->run,
			 "No period of the tracer ended in this time. Record for longer, "
			 "or with a shorter --period.");
	ktr_table_limit(table, 0);
	for (; row; row = ktr_tally_next(state->cpus, row)) {
		ktr_put_group(table, row->group);
		ktr_put_number(table, ktr_stats_count(row->stats));
		ktr_put_number(table, row->sums[RUNTIME]);
		ktr_put_number(table, row->sums[NOISE]);
		ktr_put_real_if(table, row->sums[RUNTIME],
				100 - 100.0 * (double)row->sums[NOISE] /
						(double)(row->sums[RUNTIME] | !row->sums[RUNTIME]));
		ktr_put_number(table, largest(row->stats));
		ktr_put_number(table, largest(row->more_stats));
		for (size_t i = FIRST_COUNT; i < FIELDS; i++)
			ktr_put_number(table, row->sums[i]);
	}
}

static void make_sources(struct state *state)
{
	static const struct ktr_column columns[] = {
		{"source", "SOURCE", KTR_TEXT},
		{"name", "NAME", KTR_TEXT},
		{"", NULL, KTR_GROUP},
		{"", "COUNT", KTR_STATS, KTR_SORTS},
		{0},
	};
	struct ktr_table *table = ktr_table_new(state->run, "noise_sources", "Noise by source",
						columns, state->sources);

	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(state->sources, row));) {
		ktr_put_text(table, row->key);
		ktr_put_text(table, row->subkey);
		ktr_put_group(table, row->group);
		ktr_put_stats(table, row->stats);
	}
}

static void finish(struct ktr_run *run, void *context)
{
	struct state *state = context;

	make_cpus(state);
	make_sources(state);
	if (state->named_ns < state->gaps_ns - state->gaps_ns / 10)
		ktr_note(
			run,
			"No source accounts for another %s, in gaps that also had an interrupt or a "
			"thread: the way into and out of the kernel, the hardware or the hypervisor.",
			ktr_show_duration(run, state->gaps_ns - state->named_ns));
	if (!ktr_event_count(run, "osnoise:*"))
		ktr_note(run,
			 "The trace has no events that name the sources. 'ktr record --osnoise' "
			 "records them.");
}

static const struct ktr_need needs[] = {
	{SAMPLE},
	{NOISE_EVENTS, KTR_MACHINE_WIDE | KTR_OPTIONAL},
	{GAP, KTR_MACHINE_WIDE | KTR_OPTIONAL},
	{0},
};

KTR_PLUGIN(.name = "osnoise", .summary = "the osnoise tracer's noise, by CPU and by source",
	   .needs = needs, .state_size = sizeof(struct state), .start = start, .finish = finish,
	   .record_help = "what interrupts a thread that spins on each CPU, and for how long",
	   .in_summary = KTR_SUMMARY_TOP, .tab = "OS noise");
