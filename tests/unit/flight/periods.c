/* The periods of `ktr top`, over a real recording, with and without starting the model afresh. */
#include "engine/periods.h"

#include "../harness.h"
#include "engine/registry.h"

struct sums {
	uint64_t periods, events, burn_ns, callers;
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

static struct sums sum_periods(uint64_t length_ns, uint64_t growth_limit)
{
	static const char *const views[] = {"profile", "sched", "offcpu", "locks"};
	struct error err;
	AUTO(source_close)
	struct source *source = source_open(FIXTURES "/ktr/stacks.ktr", SOURCE_ONCE, &err);
	CLEANUP(stream_close) struct stream stream = {0};
	CLEANUP(analysis_free) struct analysis analysis = {&stream};
	struct sums sums = {0};
	struct period_reader reader = {length_ns, growth_limit, add_period, NULL, &sums};
	struct selection all = {0};

	REQUIRE(source && !stream_open(&stream, source, &all, &err));
	for (size_t i = 0; i < COUNT_OF(views); i++)
		REQUIRE(array_add(&analysis.views, (struct view){built_in_plugin_named(views[i])}));
	REQUIRE(array_add(&analysis.views, (struct view){&asker}));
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
}

const struct test_case cases[] = {
	CASE(periods_add_up_and_a_paused_one_outlives_its_model),
	{0},
};
