/* What the file must say about a set-up: its buffers, its command and its events' formats. */
#include "capture/setup/setup.h"

#include <stdio.h>

#include "capture/host.h"
#include "capture/pauses/gates.h"
#include "capture/ring/syscall_buffers.h"
#include "capture/setup/osnoise.h"
#include "tracefs/events.h"

static int describe_buffer(struct setup *setup, size_t index, struct error *err)
{
	const struct instance *instance = setup->instances[index];
	const struct part_targets *targets = &setup->targets.shared;
	struct trace_buffer *buffer =
		collector_describe_buffer(&setup->collector, index, instance->dir, err);
	const char *name = instance == &setup->own          ? "events"
			   : instance == &setup->unfiltered ? "machine"
							    : "markers";

	if (!buffer)
		return -1;
	snprintf(buffer->name, sizeof(buffer->name), "%s", index ? name : "");
	buffer->coverage = instance->follows_tasks ? COVERS_TASKS : COVERS_MACHINE;
	if (!copy_ids(&buffer->cpus, &setup->plan->cpus))
		return fail_memory(err);
	if (instance->follows_tasks &&
	    !(targets->command ? array_add(&buffer->pids, targets->command_traced)
			       : copy_ids(&buffer->pids, &setup->targets.threads)))
		return fail_memory(err);
	return 0;
}

static bool records_block_events(const struct setup *setup)
{
	array_each (event, &setup->chosen.events)
		if (starts_with(event->name, "block:"))
			return true;
	return false;
}

int setup_describe(struct setup *setup, struct error *err)
{
	struct meta *news = &setup->collector.news;
	const struct workload *workload = &setup->workload;
	pid_t command = setup->targets.shared.command_traced;
	uint64_t threshold = setup->plan->tracer.threshold_ns;
	const char *threshold_key =
		tracer_stops_at_threshold(&setup->tracer) ? META_STOP_THRESHOLD : META_THRESHOLD;

	for (size_t i = 0; i < setup->buffer_count; i++)
		if (describe_buffer(setup, i, err))
			return -1;
	if (records_block_events(setup) && !describe_block_devices(news))
		return fail_memory(err);
	if ((threshold && !meta_set_number(news, threshold_key, threshold)) ||
	    !osnoise_note_priority(&setup->plan->tracer.priority, news) ||
	    (setup->plan->syscall_buffers && !meta_set_number(news, META_SYSCALL_BUFFERS, 1)) ||
	    (command && !meta_set_task(news, command, command,
				       bytes_of(TEXT("%.15s", strrchr(workload->path, '/') + 1)))))
		return fail_memory(err);
	return 0;
}

static bool request_stack(struct setup *setup, const struct chosen_event *event)
{
	struct part_context *context = &setup->context;
	bool wants_all = setup->plan->stack_per_event;
	struct event_request request = {event->name, event->id,
					wants_all ? event->filter : event->stack_filter};

	if (event->wants_stack)
		return array_add(&context->stack_requests, request);
	return !wants_all || array_add(&context->user_stack_requests, request);
}

int setup_load_formats(struct setup *setup, struct error *err)
{
	struct meta *news = &setup->collector.news;

	array_each (event, &setup->chosen.events) {
		if (event->id)
			continue;
		const struct format *format =
			events_load_format(setup->top, event->name, news->abi, &news->catalog, err);

		if (!format)
			return -1;
		event->id = format->id;
		if (!request_stack(setup, event))
			return fail_memory(err);
	}
	return 0;
}

/* "enable_event:SYSTEM:EVENT" brings in an event that was not chosen. */
void setup_load_trigger_formats(struct setup *setup)
{
	struct meta *news = &setup->collector.news;
	char system[128], event[128];
	struct error ignored;

	array_each (choice, &setup->plan->choices)
		array_each (trigger, &choice->triggers)
			if (sscanf(*trigger, " enable_event:%127[^:]:%127[^: ]", system, event) ==
			    2)
				events_load_format(setup->top, TEXT("%s:%s", system, event),
						   news->abi, &news->catalog, &ignored);
}
