#include "capture/overhead/usage.h"

#include <sys/resource.h>

#include "base/io.h"
#include "capture/tasks.h"

static uint64_t cpu_time_of_the_reaped(void)
{
	struct rusage used = {0};

	getrusage(RUSAGE_CHILDREN, &used);
	return (uint64_t)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) * NS_PER_S +
	       (uint64_t)(used.ru_utime.tv_usec + used.ru_stime.tv_usec) * NS_PER_US;
}

static bool list_children(struct ids *children)
{
	CLEANUP(ids_free) struct ids threads = {0};
	CLEANUP(buffer_free) struct buffer text = {0};
	char *end;

	process_list_threads(getpid(), &threads);
	array_each (thread, &threads)
		read_file(TEXT("/proc/self/task/%u/children", *thread), &text);
	for (const char *at = buffer_text(&text);; at = end) {
		uint32_t child = (uint32_t)strtoul(at, &end, 10);

		if (!child)
			return true;
		if (!array_add(children, child))
			return false;
	}
}

static bool add_up(const struct usage *usage, uint64_t *used, struct meta *news)
{
	const struct targets *targets = usage->targets;
	bool is_hidden = targets->shared.in_pid_namespace;
	CLEANUP(ids_free) struct ids children = {0};

	if (!list_children(&children))
		return false;
	*used = process_cpu_ns(0) + cpu_time_of_the_reaped();
	array_each (child, &children) {
		if ((pid_t)*child == usage->command || !child_is_helper((pid_t)*child))
			continue;
		*used += process_cpu_ns((pid_t)*child);
		if (!is_hidden && !meta_set_own(news, (int32_t)*child))
			return false;
	}
	return meta_set_own(news, is_hidden ? targets->self : getpid());
}

bool usage_start(struct usage *usage, struct meta *news)
{
	usage->started_at = monotonic_ns();
	return add_up(usage, &usage->used_before, news);
}

bool usage_note(struct usage *usage, bool is_last, struct meta *news)
{
	uint64_t used;

	if (!is_last && monotonic_ns() < usage->due)
		return true;
	if (!add_up(usage, &used, news))
		return false;
	uint64_t now = monotonic_ns();

	usage->due = now + RESTATE_AFTER_NS;
	return meta_set_number(news, META_OWN_CPU, used - MIN(usage->used_before, used)) &&
	       meta_set_number(news, META_OWN_PERIOD, now - usage->started_at);
}
