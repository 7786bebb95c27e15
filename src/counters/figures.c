/* From the kernel's readings to estimates and ratios. */
#include "counters/counting.h"

#include <string.h>

#include "base/util.h"

static const struct rule {
	const char *of, *per; /* `per` is NULL for the elapsed time */
	double factor;
	const char *name, *wording;
} rules[] = {
	{"task-clock", NULL, 1, "cpus", " CPUs"},
	{"cpu-clock", NULL, 1, "cpus", " CPUs"},
	{"cycles", "task-clock", 1, "ghz", " GHz"},
	{"cycles", "cpu-clock", 1, "ghz", " GHz"},
	{"instructions", "cycles", 1, "ipc", " instructions per cycle"},
	{"branch-misses", "branches", 100, "miss_percent", "% of branches"},
	{"cache-misses", "cache-references", 100, "miss_percent", "% of cache references"},
	{"L1-dcache-load-misses", "L1-dcache-loads", 100, "miss_percent", "% of L1 loads"},
	{"LLC-load-misses", "LLC-loads", 100, "miss_percent", "% of last-level loads"},
	{"dTLB-load-misses", "dTLB-loads", 100, "miss_percent", "% of dTLB loads"},
};

/* Each is enabled while the thread runs anywhere, and running only while that is on its own cores.
 */
struct count_reading count_join_parts(struct count_reading a, struct count_reading b)
{
	return (struct count_reading){a.value + b.value, MIN(a.enabled_ns, b.enabled_ns),
				      a.running_ns + b.running_ns};
}

/* Each is scaled by itself: a busy CPU and an idle one need not have had equal turns. */
void count_add_reading(struct count *count, struct count_reading reading)
{
	reading.enabled_ns = MAX(reading.enabled_ns, reading.running_ns);
	count->sum.value += reading.value;
	count->sum.enabled_ns += reading.enabled_ns;
	count->sum.running_ns += reading.running_ns;
	if (!reading.running_ns)
		return;
	count->scaled +=
		(double)reading.value * (double)reading.enabled_ns / (double)reading.running_ns;
	count->scaled_ns += reading.enabled_ns;
}

bool count_estimate(const struct count *count, uint64_t *estimate)
{
	const struct count_reading *sum = &count->sum;

	if (count->state != COUNT_OPEN || (sum->enabled_ns && !sum->running_ns))
		return false;
	if (sum->running_ns == sum->enabled_ns) {
		*estimate = sum->value;
		return true;
	}
	double whole = count->scaled * (double)sum->enabled_ns / (double)count->scaled_ns + 0.5;

	*estimate = whole < 0x1p64 ? (uint64_t)whole : UINT64_MAX;
	return true;
}

/* 0 if there is none. A count of user space alone is never divided by one of everything. */
static uint64_t divisor_of(const struct counting *counting, const struct count *count,
			   const char *name)
{
	uint64_t estimate;

	if (!name)
		return counting->elapsed_ns;
	array_each (other, &counting->counts)
		if (!strcmp(other->name, name) && other->is_user_only == count->is_user_only &&
		    count_estimate(other, &estimate))
			return estimate;
	return 0;
}

bool count_ratio(const struct counting *counting, const struct count *count,
		 struct count_ratio *ratio)
{
	uint64_t estimate;

	if (!count_estimate(count, &estimate))
		return false;
	for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules); rule++) {
		uint64_t divisor =
			strcmp(rule->of, count->name) ? 0 : divisor_of(counting, count, rule->per);

		if (divisor) {
			*ratio = (struct count_ratio){rule->name, rule->wording,
						      rule->factor * (double)estimate /
							      (double)divisor};
			return true;
		}
	}
	return false;
}
