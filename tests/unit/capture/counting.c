/* The figures of `ktr stat` that need hardware counters, which the test machines lack. */
#include <linux/perf_event.h>
#include <string.h>

#include "counters/counting.h"

#include "../harness.h"
#include "base/util.h"

static struct count *add(struct counting *counting, const char *name, struct count_reading reading)
{
	REQUIRE(array_add(&counting->counts, (struct count){strdup(name)}));
	struct count *count = &counting->counts.items[counting->counts.count - 1];

	count_add_reading(count, reading);
	return count;
}

static void each_cpu_is_scaled_by_its_own_turns(void)
{
	CLEANUP(counting_free) struct counting counting = {0};
	struct count *cycles = add(&counting, "cycles", (struct count_reading){1000, 100, 25});
	uint64_t estimate = 0;

	count_add_reading(cycles, (struct count_reading){10, 100, 100});
	CHECK(count_estimate(cycles, &estimate));
	CHECK_NUMBER(estimate, 4010);
	CHECK(!count_estimate(add(&counting, "branches", (struct count_reading){0, 100, 0}),
			      &estimate));
}

static void ratios_are_of_scaled_counts_of_the_same_scope(void)
{
	CLEANUP(counting_free) struct counting counting = {0};
	struct count_ratio ratio;

	add(&counting, "cycles", (struct count_reading){1000, 100, 50});
	add(&counting, "branches", (struct count_reading){400, 100, 100});
	REQUIRE(count_ratio(&counting,
			    add(&counting, "instructions", (struct count_reading){3000, 100, 100}),
			    &ratio));
	CHECK_TEXT(ratio.name, "ipc");
	CHECK(ratio.value == 1.5);

	struct count *misses = add(&counting, "branch-misses", (struct count_reading){5, 100, 25});

	CHECK(count_ratio(&counting, misses, &ratio) && ratio.value == 5);
	misses->is_user_only = true;
	CHECK(!count_ratio(&counting, misses, &ratio));
}

static void a_hardware_counter_has_a_part_for_each_kind_of_core(void)
{
	CLEANUP(ids_free) struct ids pmus = {0};
	struct count_parts parts = {0};

	REQUIRE(list_core_pmus(FIXTURES "/hybrid-pmus", &pmus));
	REQUIRE(parts_by_pmu(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, &pmus, &parts));
	REQUIRE(parts.count == 2);
	CHECK_NUMBER(parts.items[0].config, 0xa00000001);
	CHECK_NUMBER(parts.items[1].config, 0x400000001);
	REQUIRE(parts_by_pmu(PERF_TYPE_SOFTWARE, 2, &pmus, &parts));
	CHECK(parts.count == 1 && parts.items[0].config == 2);
	pmus.count = 1;
	REQUIRE(parts_by_pmu(PERF_TYPE_HARDWARE, 1, &pmus, &parts));
	CHECK(parts.count == 1 && parts.items[0].config == 1);
	array_free(&parts);
}

static void time_on_the_other_kind_of_core_is_no_lost_turn(void)
{
	CLEANUP(counting_free) struct counting counting = {0};
	const struct count_reading big = {3000, 100, 30};
	uint64_t estimate = 0;

	CHECK(count_estimate(add(&counting, "exact",
				 count_join_parts(big, (struct count_reading){700, 101, 70})),
			     &estimate));
	CHECK_NUMBER(estimate, 3700);
	CHECK(count_estimate(add(&counting, "never there",
				 count_join_parts((struct count_reading){0, 30, 0}, big)),
			     &estimate));
	CHECK_NUMBER(estimate, 3000);
	CHECK(count_estimate(add(&counting, "in turns",
				 count_join_parts(big, (struct count_reading){200, 100, 20})),
			     &estimate));
	CHECK_NUMBER(estimate, 6400);
}

const struct test_case cases[] = {
	CASE(each_cpu_is_scaled_by_its_own_turns),
	CASE(ratios_are_of_scaled_counts_of_the_same_scope),
	CASE(a_hardware_counter_has_a_part_for_each_kind_of_core),
	CASE(time_on_the_other_kind_of_core_is_no_lost_turn),
	{0},
};
