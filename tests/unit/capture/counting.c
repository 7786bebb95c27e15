/* The figures of `ktr stat` that need hardware counters, which the test machines lack. */
#include <string.h>

#include "capture/counting/counting.h"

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

const struct test_case cases[] = {
	CASE(each_cpu_is_scaled_by_its_own_turns),
	CASE(ratios_are_of_scaled_counts_of_the_same_scope),
	{0},
};
