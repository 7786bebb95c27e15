/* From the names on a command line to the counters and tracepoints that they stand for. */
#include "counters/counting.h"

#include <linux/perf_event.h>

#include "capture/perf/counters.h"
#include "tracefs/events.h"

#define USUAL_COUNTERS                                                                \
	"task-clock,context-switches,cpu-migrations,page-faults,cycles,instructions," \
	"branches,branch-misses,cache-references,cache-misses"

/* What the misses that can be sampled are a share of. A cache's number alone means its reads. */
static const struct counter loads[] = {
	{"L1-dcache-loads", PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_L1D},
	{"LLC-loads", PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_LL},
	{"dTLB-loads", PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_DTLB},
};

/* Opened only once a name is no counter's, since it takes root. */
struct tracepoints {
	struct tracedir *top;
	struct strings names;
};

static void tracepoints_free(struct tracepoints *tracepoints)
{
	tracedir_close(tracepoints->top);
	strings_free(&tracepoints->names);
}

static int add_count(struct counting *counting, const char *name, struct count count,
		     struct error *err)
{
	array_each (other, &counting->counts)
		if (!strcmp(other->name, name))
			return 0;
	count.name = strdup(name);
	if (count.name && array_add(&counting->counts, count))
		return 0;
	free(count.name);
	return fail_memory(err);
}

static int add_counter(struct counting *counting, const struct counter *counter, struct error *err)
{
	bool is_schedulers = counter->type == PERF_TYPE_SOFTWARE &&
			     (counter->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
			      counter->config == PERF_COUNT_SW_CPU_MIGRATIONS);

	return add_count(counting, counter->name,
			 (struct count){.type = counter->type,
					.config = counter->config,
					.is_time = counter_is_clock(counter),
					.needs_kernel = is_schedulers},
			 err);
}

static int add_tracepoint(struct counting *counting, const struct tracedir *top, const char *name,
			  struct error *err)
{
	/* The scheduler's statistics add their duration to the count, in place of 1. */
	struct count count = {.type = PERF_TYPE_TRACEPOINT,
			      .is_time = starts_with(name, "sched:sched_stat_"),
			      .needs_kernel = true};

	if (tracedir_read_number(top, event_file(name, "id").path, &count.config, err))
		return -1;
	return add_count(counting, name, count, err);
}

/* Returns how many match, or -1. */
static int add_tracepoints(struct counting *counting, struct tracepoints *tracepoints,
			   const char *pattern, struct error *err)
{
	int matches = 0;

	if (!tracepoints->top && (!(tracepoints->top = tracedir_open_top(err)) ||
				  events_list(tracepoints->top, &tracepoints->names, err)))
		return -1;
	array_each (name, &tracepoints->names) {
		if (!strcmp(*name, MARKER_EVENT) || !event_name_matches(pattern, *name))
			continue;
		if (add_tracepoint(counting, tracepoints->top, *name, err))
			return -1;
		matches++;
	}
	return matches;
}

static int add_named(struct counting *counting, struct tracepoints *tracepoints, const char *name,
		     struct error *err)
{
	struct error as_counter;
	const struct counter *counter = counter_find(name, &as_counter);

	for (size_t i = 0; i < COUNT_OF(loads); i++)
		if (!strcmp(loads[i].name, name))
			counter = &loads[i];
	if (counter)
		return add_counter(counting, counter, err);
	int matches = add_tracepoints(counting, tracepoints, name, err);

	if (matches > 0)
		return 0;
	/* Only an event's name has one of these. */
	if (strpbrk(name, ":/_*?["))
		return matches ? -1 : events_fail_unmatched(&tracepoints->names, name, err);
	if (matches)
		error_hint(&as_counter, "It may name tracepoints, but: %s", err->message);
	else
		error_hint(&as_counter, "Tracepoints can be counted too: see 'ktr list events'.");
	*err = as_counter;
	return -1;
}

int counting_choose(struct counting *counting, const struct strings *names, struct error *err)
{
	CLEANUP(tracepoints_free) struct tracepoints tracepoints = {0};
	CLEANUP(strings_free) struct strings each = {0};

	if (!names->count && !strings_split(&each, USUAL_COUNTERS, ","))
		return fail_memory(err);
	array_each (list, names)
		if (!strings_split(&each, *list, ","))
			return fail_memory(err);
	array_each (name, &each)
		if (add_named(counting, &tracepoints, *name, err))
			return -1;
	return counting->counts.count ? 0 : fail_usage(err, "-e names no counter");
}
