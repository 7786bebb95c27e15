#include "capture/perf/tap_kinds.h"

#include <inttypes.h>

/* A prime, so that it does not keep step with a program's round of sleeps. */
#define SWITCHES_PER_EXAMPLE 61
/* The kernel waits for RCU as it removes each kind of event, and a clone copies each event. */
#define MOST_KINDS 128
#define MOST_PROBE_EVENTS_OF_A_THREAD 16384

static void ask_for_copy(const struct taps *taps, struct perf_event_attr *attr, uint32_t size)
{
	if (!taps->machine)
		return;
	attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr->sample_regs_user = taps->machine->perf_mask;
	attr->sample_stack_user = size;
}

static void ask_for_stack(const struct taps *taps, struct perf_event_attr *attr, uint32_t usual)
{
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	ask_for_copy(taps, attr, taps->copy_size ? taps->copy_size : usual);
}

/* Asking for the period gets one record from an event that counts as many, as sched_stat's do. */
static struct tap tracepoint(enum tap_role role, enum ring_role ring, uint32_t id)
{
	return (struct tap){.role = role,
			    .ring = ring,
			    .pid_field = "common_pid",
			    .attr = {.type = PERF_TYPE_TRACEPOINT,
				     .config = id,
				     .sample_period = 1,
				     .sample_type = PERF_SAMPLE_RAW | PERF_SAMPLE_PERIOD}};
}

int taps_add_tracepoint(struct taps *taps, enum tap_role role, uint32_t id, struct error *err)
{
	struct tap tap = tracepoint(role, RING_TASKS, id);

	if (role == TAP_NEW_TASK)
		tap.pid_field = NULL;
	if (role == TAP_ARRIVAL) {
		tap.pid_field = "next_pid";
		tap.needs_modes = CPU_DORMANT;
		tap.attr.wakeup_events = 1;
	}
	return taps_add(taps, &tap, NULL) ? taps_fail(err) : 0;
}

/* The walks of the kernel's stack and along the frame pointers are most of a stack's cost. */
static int add_lean_taps(struct taps *taps, const struct tap *whole, const char *filter)
{
	struct tap example = *whole,
		   glimpse = tracepoint(TAP_GLIMPSE, RING_STACKS, whole->attr.config);

	example.role = TAP_EXAMPLE;
	example.attr.sample_period = SWITCHES_PER_EXAMPLE;
	example.attr.sample_type &= ~(uint64_t)PERF_SAMPLE_PERIOD;
	example.shuns_modes = 0;
	example.needs_modes = glimpse.needs_modes = CPU_LEAN;
	glimpse.is_of_switches = true;
	glimpse.attr.exclude_callchain_kernel = 1;
	glimpse.attr.sample_type |= taps->machine ? 0 : PERF_SAMPLE_CALLCHAIN;
	ask_for_copy(taps, &glimpse.attr, GLIMPSE_SIZE);
	/* The kernel serves the later one first, and an example is of use to its own glimpse. */
	return taps_add(taps, &glimpse, filter) || taps_add(taps, &example, filter) ? -1 : 0;
}

static int add_stack(struct taps *taps, const struct event_request *request, enum stack_style style)
{
	struct tap tap = tracepoint(TAP_STACK, RING_STACKS, request->id);
	bool is_switch = !strcmp(request->event, "sched:sched_switch");
	CLEANUP(buffer_free) struct buffer text = {0};

	ask_for_stack(taps, &tap.attr, STACK_COPY_AT_EVENT);
	tap.spares_recorder = style == STACKS_OF_USER;
	tap.attr.exclude_callchain_kernel = style == STACKS_OF_USER;
	tap.comes_twice = starts_with(request->event, "sched:sched_wak") ||
			  starts_with(request->event, "sched:sched_stat_");
	tap.is_of_switches = is_switch && style != STACKS_OF_USER;
	if (is_switch)
		buffer_add_text(&text, "prev_pid != 0");
	if (request->filter)
		buffer_printf(&text, "%s(%s)", text.size ? " && " : "", request->filter);
	const char *filter = text.size ? buffer_text(&text) : NULL;

	if (style == STACKS_ON_BUDGET && tap.is_of_switches && taps->by_cpu)
		tap.shuns_modes = CPU_LEAN;
	if (text.failed || taps_add(taps, &tap, filter))
		return -1;
	return tap.shuns_modes ? add_lean_taps(taps, &tap, filter) : 0;
}

static int give_up(struct taps *taps, size_t kinds, const char *event, struct error *err)
{
	taps_drop_from(taps, kinds);
	taps_fail(err);
	return error_context(err, "%s", event);
}

int taps_add_stacks(struct taps *taps, const struct event_requests *requests,
		    enum stack_style style, struct error *err)
{
	size_t kinds = taps->kinds.count;

	if (requests->count > MOST_KINDS)
		return fail(err, "perf would take long to stop with more than %d kinds of event",
			    MOST_KINDS);
	array_each (request, requests)
		if (add_stack(taps, request, style))
			return give_up(taps, kinds, request->event, err);
	return 0;
}

/* The kernel puts a uprobe only into the memory of the tasks that its events are bound to. */
int taps_add_probes(struct taps *taps, const struct event_requests *requests, struct error *err)
{
	size_t kinds = taps->kinds.count, cpus = taps->rings.count / RING_ROLES;
	bool needs_anchors = !taps->pins_events && !taps->targets->whole_machine;

	if (requests->count * cpus > MOST_PROBE_EVENTS_OF_A_THREAD)
		return fail(err, "each thread would need more than %d perf events",
			    MOST_PROBE_EVENTS_OF_A_THREAD);
	array_each (request, requests) {
		struct tap tap = tracepoint(TAP_PROBE, RING_PROBES, request->id);

		tap.by_task = tap.spares_recorder = true;
		if (request->wants_stack)
			ask_for_stack(taps, &tap.attr, STACK_COPY_AT_EVENT);
		if ((needs_anchors && taps_anchor(taps, request->id)) ||
		    taps_add(taps, &tap, request->filter)) {
			taps_drop_anchors(taps);
			return give_up(taps, kinds, request->event, err);
		}
	}
	return 0;
}

int taps_add_samples(struct taps *taps, const struct counter *counter, uint64_t hz,
		     const struct warnings *warnings, struct error *err)
{
	struct tap tap = {
		.role = TAP_SAMPLE,
		.ring = RING_STACKS,
		.by_task = !counter_suits_cpus(counter),
		.shuns_modes = CPU_DORMANT,
		.counts_time = counter_is_clock(counter),
		.attr = {.type = counter->type,
			 .config = counter->config,
			 .freq = 1,
			 .sample_freq = hz,
			 .sample_type = PERF_SAMPLE_PERIOD,
			 .exclude_idle = counter_is_clock(counter)},
	};
	uint64_t fastest = kernel_setting("perf_event_max_sample_rate");

	if (fastest && hz > fastest)
		return fail(err,
			    "%" PRIu64 " samples a second are more than the kernel allows\n"
			    "Use --profile=%" PRIu64
			    ", or raise kernel.perf_event_max_sample_rate.",
			    hz, fastest);
	ask_for_stack(taps, &tap.attr, STACK_COPY_AT_SAMPLE);
	if (!taps_add(taps, &tap, NULL))
		return 0;
	tap.attr.exclude_kernel = tap.attr.exclude_callchain_kernel = tap.attr.exclude_hv = 1;
	if (errno == EACCES && !taps_add(taps, &tap, NULL)) {
		warn(warnings,
		     "time in the kernel is not sampled: that takes root, or kernel.perf_event_paranoid of 1 or less");
		return 0;
	}
	if (errno != ENOENT && errno != EOPNOTSUPP)
		return taps_fail(err);
	return fail(
		err,
		"this machine cannot sample %s\n"
		"Virtual machines often lack hardware counters; cpu-clock and page-faults need none.",
		counter->name);
}
