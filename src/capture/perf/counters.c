#include "capture/perf/counters.h"

#include <linux/perf_event.h>
#include <string.h>

#include "base/suggest.h"
#include "base/util.h"

#define READ_MISSES(cache) \
	((cache) | PERF_COUNT_HW_CACHE_OP_READ << 8 | PERF_COUNT_HW_CACHE_RESULT_MISS << 16)

static const struct counter counters[] = {
	{"cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK},
	{"task-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK},
	{"page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
	{"minor-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN},
	{"major-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ},
	{"context-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
	{"cpu-migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS},
	{"cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
	{"instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
	{"cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES},
	{"cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
	{"branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
	{"branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
	{"L1-dcache-load-misses", PERF_TYPE_HW_CACHE, READ_MISSES(PERF_COUNT_HW_CACHE_L1D)},
	{"LLC-load-misses", PERF_TYPE_HW_CACHE, READ_MISSES(PERF_COUNT_HW_CACHE_LL)},
	{"dTLB-load-misses", PERF_TYPE_HW_CACHE, READ_MISSES(PERF_COUNT_HW_CACHE_DTLB)},
};

/* The other names that perf has for them. */
static const struct {
	const char *alias, *name;
} aliases[] = {
	{"cs", "context-switches"}, {"migrations", "cpu-migrations"},    {"faults", "page-faults"},
	{"cpu-cycles", "cycles"},   {"branch-instructions", "branches"},
};

const struct counter *counter_at(size_t index)
{
	return index < COUNT_OF(counters) ? &counters[index] : NULL;
}

const struct counter *counter_find(const char *name, struct error *err)
{
	struct suggest suggest = {.wanted = name};

	for (size_t i = 0; i < COUNT_OF(aliases); i++)
		if (!strcmp(aliases[i].alias, name))
			name = aliases[i].name;
	for (size_t i = 0; i < COUNT_OF(counters); i++) {
		if (!strcmp(counters[i].name, name))
			return &counters[i];
		suggest_offer(&suggest, counters[i].name);
	}
	fail_usage(err, "there is no counter named %s", name);
	if (suggest.count)
		suggest_hint(&suggest, err);
	else
		error_hint(err,
			   "Try cycles, instructions, cache-misses, branch-misses or page-faults.");
	return NULL;
}

bool counter_is_clock(const struct counter *counter)
{
	return counter->type == PERF_TYPE_SOFTWARE && (counter->config == PERF_COUNT_SW_CPU_CLOCK ||
						       counter->config == PERF_COUNT_SW_TASK_CLOCK);
}
