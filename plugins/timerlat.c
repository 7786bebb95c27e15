/* The latencies that the timerlat tracer measured, by CPU and context, as in `rtla timerlat`. */
#include <ktr/plugin.h>
#include <string.h>

#include "noise.h"

#define MOST_CPUS 8192 /* as in a trace */

enum {
	IN_IRQ,
	IN_THREAD,
	IN_USER,
	CONTEXTS
};

static const char *const contexts[CONTEXTS] = {"irq", "thread", "user"};

/* From a CPU's latest timer interrupt on. */
struct activation {
	bool has_begun;
	uint64_t began_at, irq_latency_ns;
	struct noise loudest;
};

struct cpu {
	struct ktr_stats *latencies[CONTEXTS];
	struct activation activation;
};

struct state {
	struct ktr_run *run;
	const struct ktr_field *context, *latency;
	struct noise_fields noise;
	struct cpu *cpus[MOST_CPUS];
	struct ktr_worst *worst;
	/* While the histograms are made. */
	struct ktr_table *buckets;
	const char *drawn;
	uint32_t drawn_cpu;
};

static struct cpu *cpu_of(struct state *state, uint32_t number)
{
	struct cpu **cpu = &state->cpus[number % MOST_CPUS];

	return *cpu ? *cpu : (*cpu = ktr_alloc(state->run, sizeof(**cpu)));
}

static void on_sample(void *context, const struct ktr_event *event)
{
	struct state *state = context;
	struct cpu *cpu = cpu_of(state, ktr_event_cpu(event));
	uint64_t where = ktr_event_number(event, state->context);
	uint64_t ns = ktr_event_number(event, state->latency), now = ktr_event_time(event);

	if (where < CONTEXTS && ns >= ktr_min_duration(state->run))
		ktr_stats_add(state->run, &cpu->latencies[where], ns, now);
}

static void on_any_sample(void *context, const struct ktr_event *event)
{
	struct state *state = context;

	if (ktr_event_number(event, state->context) == IN_IRQ)
		cpu_of(state, ktr_event_cpu(event))->activation = (struct activation){
			true, ktr_event_time(event), ktr_event_number(event, state->latency)};
}

static void on_noise(void *context, const struct ktr_event *event)
{
	struct state *state = context;
	struct activation *activation = &cpu_of(state, ktr_event_cpu(event))->activation;
	struct noise noise = noise_in(&state->noise, event);

	if (noise.duration_ns > activation->loudest.duration_ns)
		activation->loudest = noise;
}

static const char *describe(struct ktr_run *run, const struct activation *activation)
{
	const struct noise *noise = &activation->loudest;
	const char *irq = ktr_show_duration(run, activation->irq_latency_ns);

	if (!noise->duration_ns)
		return ktr_format(run, "IRQ latency %s", irq);
	return ktr_format(run, "IRQ latency %s, then %s %s %s", irq, noise->source, noise->name,
			  ktr_show_duration(run, noise->duration_ns));
}

static void on_span(void *context, const struct ktr_span *span)
{
	struct state *state = context;
	struct activation *activation = &cpu_of(state, span->cpu)->activation;
	const char **detail = ktr_worst_offer(state->worst, span);

	if (detail && activation->has_begun &&
	    ktr_intact_since(state->run, span->cpu, activation->began_at))
		*detail = describe(state->run, activation);
	activation->has_begun = false;
}

static void start(struct ktr_run *run, void *context)
{
	struct state *state = context;

	state->run = run;
	state->context = ktr_field_of(run, "ftrace:timerlat", "context");
	state->latency = ktr_field_of(run, "ftrace:timerlat", "timer_latency");
	state->noise = noise_fields_of(run);
	state->worst = ktr_worst_new(run);
	ktr_on_event(run, "ftrace:timerlat", on_sample);
	ktr_on_every_event(run, "ftrace:timerlat", on_any_sample);
	ktr_on_every_event(run, NOISE_EVENTS, on_noise);
	ktr_on_span(run, "timerlat", on_span);
}

/* Adds each context's samples to `all`. */
static void make_latencies(struct state *state, struct ktr_stats *all[CONTEXTS])
{
	static const struct ktr_column columns[] = {
		{"cpu", "CPU", KTR_INTEGER},     {"context", "CONTEXT", KTR_TEXT},
		{"count", "COUNT", KTR_COUNT},   {"total_ns", NULL, KTR_DURATION, KTR_HIDDEN},
		{"min_ns", "MIN", KTR_DURATION}, {"avg_ns", "AVG", KTR_DURATION},
		{"p50_ns", "P50", KTR_DURATION}, {"p90_ns", "P90", KTR_DURATION, KTR_WIDE},
		{"p99_ns", "P99", KTR_DURATION}, {"p999_ns", "P99.9", KTR_DURATION},
		{"max_ns", "MAX", KTR_DURATION}, {0},
	};
	static const unsigned per_milles[] = {500, 900, 990, 999};
	struct ktr_table *table =
		ktr_table_new(state->run, "timerlat", "Timer latency", columns, NULL);

	ktr_table_limit(table, 0);
	for (size_t i = 0; i < (size_t)MOST_CPUS * CONTEXTS; i++) {
		const struct cpu *cpu = state->cpus[i / CONTEXTS];
		const struct ktr_stats *stats = cpu ? cpu->latencies[i % CONTEXTS] : NULL;
		uint64_t count = ktr_stats_count(stats);

		if (!count)
			continue;
		ktr_put_number(table, i / CONTEXTS);
		ktr_put_text(table, contexts[i % CONTEXTS]);
		ktr_put_number(table, count);
		ktr_put_number(table, ktr_stats_total(stats));
		ktr_put_number(table, ktr_stats_at_rank(stats, 1));
		ktr_put_number(table, ktr_stats_total(stats) / count);
		for (size_t p = 0; p < sizeof(per_milles) / sizeof(*per_milles); p++)
			ktr_put_number(table, ktr_stats_percentile(stats, per_milles[p]));
		ktr_put_number(table, ktr_stats_at_rank(stats, count));
		ktr_stats_merge(state->run, &all[i % CONTEXTS], stats);
	}
}

static void put_bucket(void *context, uint64_t from_ns, uint64_t to_ns, uint64_t count)
{
	struct state *state = context;

	ktr_put_text(state->buckets, state->drawn);
	ktr_put_number_if(state->buckets, state->drawn_cpu != KTR_ALL_CPUS, state->drawn_cpu);
	ktr_put_number(state->buckets, from_ns);
	ktr_put_number(state->buckets, to_ns);
	ktr_put_number(state->buckets, count);
}

static void draw(struct state *state, uint32_t cpu, struct ktr_stats *const stats[CONTEXTS])
{
	state->drawn_cpu = cpu;
	for (size_t i = 0; i < CONTEXTS; i++) {
		state->drawn = contexts[i];
		if (stats[i])
			ktr_stats_buckets(stats[i], put_bucket, state);
	}
}

static void make_buckets(struct state *state, struct ktr_stats *const all[CONTEXTS], bool by_cpu)
{
	static const struct ktr_column columns[] = {
		{"context", "CONTEXT", KTR_TEXT, KTR_ONCE},
		{"cpu", "CPU", KTR_INTEGER, KTR_ONCE},
		{"from_ns", "FROM", KTR_DURATION},
		{"to_ns", "BELOW", KTR_DURATION},
		{"count", "COUNT", KTR_BAR},
		{0},
	};

	state->buckets =
		ktr_table_new(state->run, "timerlat_buckets", "Distribution", columns, NULL);
	ktr_table_fix_limit(state->buckets, 0);
	if (!by_cpu)
		draw(state, KTR_ALL_CPUS, all);
	for (uint32_t cpu = 0; by_cpu && cpu < MOST_CPUS; cpu++)
		if (state->cpus[cpu])
			draw(state, cpu, state->cpus[cpu]->latencies);
}

static void finish(struct ktr_run *run, void *context)
{
	struct state *state = context;
	struct ktr_stats *all[CONTEXTS] = {0};
	const char *by = ktr_grouping(run);

	make_latencies(state, all);
	make_buckets(state, all, by && !strcmp(by, "cpu"));
	ktr_worst_table(state->worst, "worst_timerlat", "Longest thread latencies", "cause");
}

static const struct ktr_need needs[] = {
	{"ftrace:timerlat"},
	{NOISE_EVENTS, KTR_MACHINE_WIDE | KTR_OPTIONAL},
	{0},
};

KTR_PLUGIN(.name = "timerlat", .summary = "the timerlat tracer's latencies, by CPU and context",
	   .needs = needs, .state_size = sizeof(struct state), .start = start, .finish = finish,
	   .record_help = "how late a real-time thread on each CPU wakes up from its timer",
	   .in_summary = KTR_SUMMARY_TOP, .tab = "Timer latency");
