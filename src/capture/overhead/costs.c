#include "capture/overhead/costs.h"

#include <fcntl.h>

#include "capture/overhead/probe_costs.h"
#include "capture/overhead/stack_costs.h"
#include "capture/overhead/stopwatch.h"
#include "tracefs/events.h"
#include "tracefs/ring.h"

struct marker {
	int fd;
	bool was_taken;
};

static void write_marker(void *context)
{
	static const char text[] = "as long as most events are\n";
	struct marker *marker = context;

	marker->was_taken = write(marker->fd, text, sizeof(text) - 1) > 0;
}

/* A marker is the one event that needs no change to the kernel's code, and that only ktr causes. */
int costs_measure_event(struct costs *costs, const struct instance *instance, struct error *err)
{
	struct error ignored;
	AUTO(close) int fd = tracedir_open_file(instance->dir, "trace_marker", O_WRONLY, &ignored);
	struct marker marker = {fd};

	if (fd < 0 || instance_set_option(instance, "markers", true, &ignored))
		return 0;
	uint64_t refused = time_of(write_marker, &marker);

	if (tracedir_write(instance->dir, "tracing_on", "1", err))
		return -1;
	uint64_t taken = time_of(write_marker, &marker);

	costs->event = marker.was_taken ? time_added(refused, taken) : 0;
	return tracedir_write(instance->dir, "tracing_on", "0", err)
		       ? -1
		       : tracedir_write(instance->dir, "trace", "", err);
}

static int time_traced_call(struct costs *costs, const struct tracedir *dir, uint64_t untraced,
			    struct error *err)
{
	uint64_t entries;

	if (tracedir_write(dir, "tracing_on", "1", err))
		return -1;
	uint64_t traced = time_of(call_kernel, NULL);

	if (tracedir_write(dir, "tracing_on", "0", err) || ring_count_entries(dir, &entries, err))
		return -1;
	/* Settings that all graph tracers share may have kept the function out. */
	costs->graph = entries ? MAX(time_added(untraced, traced), 2) : 0;
	return tracedir_write(dir, "current_tracer", "nop", err)
		       ? -1
		       : tracedir_write(dir, "trace", "", err);
}

int costs_measure_graph(struct costs *costs, const struct instance *instance, struct error *err)
{
	uint64_t untraced = time_of(call_kernel, NULL);
	struct error ignored;

	if (instance_add(instance, "set_ftrace_filter", CALLED_FUNCTION, &ignored))
		return 0;
	if (!instance_set(instance, "current_tracer", "function_graph", &ignored) &&
	    time_traced_call(costs, instance->dir, untraced, err))
		return -1;
	return tracedir_write(instance->dir, "set_ftrace_filter", "", err);
}

void costs_measure_before_events(struct costs *costs)
{
	costs->plain_syscall = time_of(call_kernel, NULL);
}

static bool is_of_syscalls(const char *name)
{
	return starts_with(name, "syscalls:") || starts_with(name, "raw_syscalls:");
}

/* Such events send every call a longer way through the kernel, and ktr's own as well. */
static uint32_t measure_syscall_detour(const struct costs *costs, const struct event_set *chosen)
{
	bool has_entry = false, has_exit = false;

	array_each (event, &chosen->events) {
		has_entry |= is_of_syscalls(event->name) && strstr(event->name, ":sys_enter");
		has_exit |= is_of_syscalls(event->name) && strstr(event->name, ":sys_exit");
	}
	if (!has_entry && !has_exit)
		return 0;
	return time_added(costs->plain_syscall, time_of(call_kernel, NULL)) /
	       (has_entry + has_exit);
}

static bool state(struct meta *news, const char *name, struct event_cost cost)
{
	const struct format *format = catalog_find(&news->catalog, name);

	return !format || !cost.ns || meta_set_cost(news, format->id, cost);
}

static bool state_tracers(const struct costs *costs, const struct event_set *chosen,
			  const struct part_context *context)
{
	struct meta *news = context->news;
	const struct event_cost plain = {costs->event};
	uint32_t half = costs->graph / 2;

	/* Both events read the clock before they are written, so a duration holds the first. */
	return state(news, "ftrace:funcgraph_entry", (struct event_cost){half}) &&
	       state(news, "ftrace:funcgraph_exit", (struct event_cost){half, half}) &&
	       (!context->plan->tracer.name || state(news, "ftrace:function", plain)) &&
	       (!chosen->wants_markers || state(news, MARKER_EVENT, plain));
}

/* On a budget, stacks come in several sizes, and many that are paid for are never stored. */
static bool state_stacks(const struct part_context *context)
{
	const struct perf_settings *settings = &context->plan->perf;
	struct meta *news = context->news;
	bool has_stacks = catalog_find(&news->catalog, "ktr:stack") && !settings->has_budget;
	bool has_samples = catalog_find(&news->catalog, "ktr:sample") && !settings->profile_event;

	return (!has_stacks ||
		state(news, "ktr:stack", (struct event_cost){stack_cost(settings)})) &&
	       (!has_samples ||
		state(news, "ktr:sample", (struct event_cost){sample_cost(settings)}));
}

int costs_state(const struct costs *costs, const struct event_set *chosen,
		const struct part_context *context, struct error *err)
{
	CLEANUP(map_free) struct map probes = {0};

	if (!state_tracers(costs, chosen, context) || !state_stacks(context))
		return fail_memory(err);
	if (!costs->event)
		return 0;
	if (!probe_costs_state(costs->event, chosen, context, &probes))
		return fail_memory(err);
	uint32_t detour = measure_syscall_detour(costs, chosen);

	array_each (event, &chosen->events) {
		struct event_cost cost = {costs->event +
					  (is_of_syscalls(event->name) ? detour : 0)};

		if (!map_get(&probes, event->id) && !meta_set_cost(context->news, event->id, cost))
			return fail_memory(err);
	}
	return 0;
}
