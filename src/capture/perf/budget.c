#include "capture/perf/budget.h"

#include "base/units.h"
#include "base/util.h"

/* A stack takes about 4 us, so 2,000 a second take under 1% of a CPU. */
#define NS_PER_STACK (500 * NS_PER_US)
#define LONGEST_BURST 1000
#define CALM_NS (100 * NS_PER_MS)

bool budget_spend(struct budget *budget, uint64_t ts)
{
	uint64_t limit = ts + LONGEST_BURST * NS_PER_STACK;

	budget->count++;
	budget->paid_at = MAX(budget->paid_at, ts) + NS_PER_STACK;
	if (budget->paid_at <= limit)
		return false;
	budget->paid_at = limit;
	budget->counted_from = ts;
	budget->count = 0;
	return true;
}

bool budget_is_calm(struct budget *budget, uint64_t now)
{
	if (now < budget->counted_from + CALM_NS)
		return false;
	bool is_calm = budget->count * 2 * NS_PER_STACK <= now - budget->counted_from;

	budget->counted_from = now;
	budget->count = 0;
	return is_calm;
}
