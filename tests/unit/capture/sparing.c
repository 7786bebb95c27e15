/* What keeps a recording cheap: the kernel's pid filter, and the budget of stacks. */
#include "../harness.h"
#include "base/util.h"
#include "capture/perf/budget.h"
#include "capture/perf/pid_filter.h"

static void make(struct pid_filter *filter, const uint32_t *threads, size_t count)
{
	CLEANUP(ids_free) struct ids ids = {0};

	for (size_t i = 0; i < count; i++)
		REQUIRE(array_add(&ids, threads[i]));
	REQUIRE(pid_filter_make(filter, &ids));
}

static void the_filter_passes_the_chosen_and_the_ids_to_come(void)
{
	CLEANUP(pid_filter_free) struct pid_filter filter = {32768, 30000};
	CLEANUP(buffer_free) struct buffer text = {0};

	make(&filter, (uint32_t[]){20002, 20001, 25000}, 3);
	pid_filter_print(&filter, "p", &text);
	CHECK_TEXT(buffer_text(&text), "((p >= 20001 && p <= 20002) || p == 25000 || "
				       "(p >= 29936 && p <= 46384) || (p >= 1 && p <= 13617))");
}

static void ten_thousand_threads_all_pass_a_short_filter(void)
{
	CLEANUP(pid_filter_free) struct pid_filter filter = {4194304, 3000000};
	AUTO(free) uint32_t *threads = calloc(10000, sizeof(*threads));

	REQUIRE(threads);
	for (uint32_t i = 0; i < 10000; i++)
		threads[i] = 1000000 + i * i / 64;
	make(&filter, threads, 10000);
	for (uint32_t i = 0; i < 10000; i++)
		REQUIRE(pid_filter_passes(&filter, threads[i]));
	CHECK(filter.ranges.count <= 18 && !pid_filter_passes(&filter, 999999));
}

static void it_is_renewed_before_the_ids_run_past_it(void)
{
	CLEANUP(pid_filter_free) struct pid_filter filter = {32768, 5000};
	unsigned renewals = 0;

	make(&filter, NULL, 0);
	for (uint32_t born = 1; born < 3 * 32768; born++) {
		uint32_t id = (5000 + born) % 32767 + 1;

		REQUIRE(pid_filter_passes(&filter, id));
		pid_filter_note_birth(&filter, id);
		renewals += filter.is_stale;
		if (filter.is_stale)
			make(&filter, NULL, 0);
	}
	CHECK_NUMBER(renewals, 23);
}

static void a_busy_stranger_is_shut_out_until_its_id_is_free(void)
{
	CLEANUP(pid_filter_free) struct pid_filter filter = {32768, 5000};

	make(&filter, NULL, 0);
	while (!pid_filter_is_noisy(&filter))
		REQUIRE(pid_filter_note_stranger(&filter, 5001));
	REQUIRE(pid_filter_note_stranger(&filter, 5002));
	make(&filter, NULL, 0);
	CHECK(!pid_filter_passes(&filter, 5001) && pid_filter_passes(&filter, 5002));
	pid_filter_note_exit(&filter, 5001);
	CHECK(filter.is_stale && pid_filter_passes(&filter, 5001));
}

static void a_cpu_affords_2000_stacks_a_second_and_a_burst(void)
{
	struct budget budget = {0};
	uint64_t now = NS_PER_S;
	unsigned burst = 0;

	for (int i = 0; i < 100000; i++)
		REQUIRE(!budget_spend(&budget, now += 500 * NS_PER_US));
	now += NS_PER_MS;
	while (!budget_spend(&budget, now))
		burst++;
	CHECK_NUMBER(burst, 1000);
	for (int i = 0; i < 150; i++)
		budget_spend(&budget, now += 700 * NS_PER_US);
	CHECK(!budget_is_calm(&budget, now));
	CHECK(!budget_is_calm(&budget, now + 99 * NS_PER_MS));
	CHECK(budget_is_calm(&budget, now + 100 * NS_PER_MS));
}

const struct test_case cases[] = {
	CASE(the_filter_passes_the_chosen_and_the_ids_to_come),
	CASE(ten_thousand_threads_all_pass_a_short_filter),
	CASE(it_is_renewed_before_the_ids_run_past_it),
	CASE(a_busy_stranger_is_shut_out_until_its_id_is_free),
	CASE(a_cpu_affords_2000_stacks_a_second_and_a_burst),
	{0},
};
