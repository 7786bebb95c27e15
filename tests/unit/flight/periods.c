/* The periods of `ktr top`, over a real recording, with and without starting the model afresh. */
#include "engine/periods.h"

#include "../harness.h"
#include "engine/registry.h"

struct sums {
	uint64_t periods, events, burn_ns, callers;
	uint64_t turn_ns, kept_ns;
	struct period *paused; /* the first in which burn_major ran */
};

static uint64_t total_of(const struct results *results, const char *table_name, const char *name)
{
	const struct table *table = results_find_table(results, table_name);

	REQUIRE(table);
	array_each (row, &table->rows)
		if (!strcmp(row->cells[table_find_column(table, "name")].text, name))
			return row->cells[table_find_column(table, "total_ns")].number;
	return 0;
}

static bool add_period(void *context, struct period *period)
{
	struct sums *sums = context;
	uint64_t burn_ns = total_of(&period->results, "profile", "burn_major");
	struct results callers;
	struct error err;

	sums->periods++;
	sums->events += period->events;
	sums->burn_ns += burn_ns;
	sums->turn_ns += total_of(&period->results, "spans", "turn");
	sums->kept_ns += total_of(&period->results, "kept", "since the first switch");
	if (sums->paused) {
		REQUIRE(!period_callers(sums->paused, "burn_major", &callers, &err));
		CHECK_NUMBER(total_of(&callers, "callers", "main"),
			     total_of(&sums->paused->results, "profile", "burn_major"));
		sums->callers++;
	}
	if (burn_ns && !sums->paused)
		sums->paused = period;
	else
		period_free(period);
	return true;
}

static void start_asking(struct ktr_run *run, void *state)
{
}

/* The answer is kept, and must not be in the memory of a period that is gone. */
static void ask_for_code(struct ktr_run *run, void *state)
{
	const struct ktr_function made = {"made", "[jit]", "", "", .build_id = ""};
	const char *problem = ktr_binary_problem(run, &made);

	CHECK(problem == ktr_format(run, "made is not code from a file"));
}

static const struct ktr_plugin asker = {
	.name = "asker", .start = start_asking, .finish = ask_for_code};

struct turns {
	struct ktr_run *run;
	uint64_t *first_switch;
};

static void note_switch(void *state, const struct ktr_event *event)
{
	struct turns *turns = state;

	if (!*turns->first_switch)
		*turns->first_switch = ktr_event_time(event);
}

static void start_keeping(struct ktr_run *run, void *state)
{
	*(struct turns *)state = (struct turns){run, ktr_keep(run, sizeof(uint64_t))};
	ktr_on_every_event(run, "sched:sched_switch", note_switch);
}

static void put_kept(struct ktr_run *run, void *state)
{
	static const struct ktr_column columns[] = {
		{"name", NULL, KTR_TEXT}, {"total_ns", NULL, KTR_DURATION}, {0}};
	struct ktr_table *table = ktr_table_new(run, "kept", "", columns, NULL);
	uint64_t first = *((struct turns *)state)->first_switch;

	ktr_put_text(table, "since the first switch");
	ktr_put_number(table, first ? ktr_selected_ns(run, KTR_ALL_CPUS, first, KTR_END) : 0);
}

static void change_turns(void *state, const struct ktr_event *event)
{
	struct ktr_run *run = ((struct turns *)state)->run;
	uint32_t cpu = ktr_event_cpu(event);

	ktr_span_end(run, event, cpu);
	ktr_span_begin(run, event, cpu, ktr_format(run, "turn"), NULL, cpu);
}

static void produce_turns(struct ktr_run *run, void *state)
{
	((struct turns *)state)->run = run;
	ktr_on_event(run, "sched:sched_switch", change_turns);
}

static const struct ktr_plugin turner = {.name = "turner",
					 .state_size = sizeof(struct turns),
					 .start = start_keeping,
					 .finish = put_kept,
					 .span = "turn",
					 .produce = produce_turns};

static struct sums sum_periods(uint64_t length_ns, uint64_t growth_limit)
{
	static const char *const views[] = {"profile", "sched", "offcpu", "locks"};
	struct error err;
	AUTO(source_close)
	struct source *source = source_open(FIXTURES "/ktr/stacks.ktr", SOURCE_ONCE, &err);
	CLEANUP(stream_close) struct stream stream = {0};
	CLEANUP(registry_free) struct registry registry = {0};
	CLEANUP(analysis_free) struct analysis analysis = {&stream, .registry = &registry};
	struct sums sums = {0};
	struct period_reader reader = {length_ns, growth_limit, add_period, NULL, &sums};
	struct selection all = {0};

	REQUIRE(source && !stream_open(&stream, source, &all, &err));
	for (size_t i = 0; i < COUNT_OF(views); i++)
		REQUIRE(array_add(&analysis.views, (struct view){built_in_plugin_named(views[i])}));
	REQUIRE(array_add(&analysis.views, (struct view){&asker}));
	REQUIRE(array_add(&registry.entries, (struct registered){&turner}));
	REQUIRE(array_add(&analysis.views, (struct view){&turner}));
	REQUIRE(array_add(&analysis.views, (struct view){built_in_plugin_named("hist"), "turn"}));
	REQUIRE(!periods_run(&analysis, &reader, &err));
	CHECK_NUMBER(sums.events, source->census.events);
	period_free(sums.paused);
	return sums;
}

static void periods_add_up_and_a_paused_one_outlives_its_model(void)
{
	struct sums whole = sum_periods(3600 * NS_PER_S, UINT64_MAX);
	struct sums kept = sum_periods(50 * NS_PER_MS, UINT64_MAX);
	struct sums renewed = sum_periods(50 * NS_PER_MS, 0);

	CHECK(whole.periods == 1 && whole.burn_ns > 0);
	CHECK(kept.callers > 1 && renewed.callers > 1);
	CHECK_NUMBER(kept.burn_ns, whole.burn_ns);
	CHECK_NUMBER(renewed.burn_ns, whole.burn_ns);
	/* A plugin's spans, and what it keeps, go on from one period into the next. */
	CHECK(whole.turn_ns > 0 && whole.kept_ns > 100 * NS_PER_MS);
	CHECK_NUMBER(kept.turn_ns, whole.turn_ns);
	CHECK_NUMBER(kept.kept_ns, whole.kept_ns);
	CHECK(renewed.turn_ns <= whole.turn_ns && renewed.kept_ns < whole.kept_ns);
}

const struct test_case cases[] = {
	CASE(periods_add_up_and_a_paused_one_outlives_its_model),
	{0},
};
