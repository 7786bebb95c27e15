/* What a recording would do, for people. */
#include <inttypes.h>

#include "capture/capture.h"
#include "capture/placement.h"
#include "capture/setup/breaktrace.h"
#include "capture/setup/osnoise.h"

static void describe_events(const struct setup *setup, struct buffer *out)
{
	array_each (event, &setup->chosen.events) {
		buffer_printf(out, "event    %s", event->name);
		if (event->filter)
			buffer_printf(out, ", if %s", event->filter);
		if (event->machine_wide && !setup->targets.shared.whole_machine)
			buffer_add_text(out, ", of the whole machine");
		if (event->wants_stack || setup->plan->stack_per_event)
			buffer_add_text(out, ", with a stack");
		array_each (choice, &setup->plan->choices)
			array_each (trigger, &choice->triggers)
				if (choice_matches(choice, event->name))
					buffer_printf(out, ", trigger %s", *trigger);
		buffer_add_char(out, '\n');
	}
	if (setup->chosen.wants_markers)
		buffer_add_text(out, "event    ftrace:print, from trace_marker\n");
}

static void describe_list(struct buffer *out, const char *label, const struct strings *words)
{
	array_each (word, words)
		buffer_printf(out, "%-8s %s\n", label, *word);
}

static void describe_tracer(const struct tracer *tracer, struct buffer *out)
{
	const struct tracer_settings *settings = tracer->settings;

	if (tracer->name) {
		buffer_printf(out, "tracer   %s", tracer->name);
		if (settings->max_depth)
			buffer_printf(out, ", to depth %" PRIu64, settings->max_depth);
		if (tracer_measures_noise(tracer->name))
			osnoise_describe(tracer, out);
		if (settings->threshold_ns)
			buffer_printf(out, ", %s %s",
				      tracer_stops_at_threshold(tracer) ? "until a latency of"
									: "from",
				      show_duration(settings->threshold_ns).text);
		buffer_add_text(out, settings->stack_per_function ? ", with stacks\n" : "\n");
	}
	describe_list(out, "only", &tracer->only);
	describe_list(out, "never", &tracer->never);
	describe_list(out, "under", &tracer->roots);
	describe_list(out, "option", &settings->options);
}

static void describe_ids(struct buffer *out, const struct ids *ids)
{
	array_each (id, ids)
		buffer_printf(out, "%s%u", id == ids->items ? "" : ",", *id);
}

static void describe_scope(const struct setup *setup, struct buffer *out)
{
	const struct plan *plan = setup->plan;

	buffer_add_text(out, "tasks    ");
	describe_ids(out, &setup->targets.shared.processes);
	buffer_add_text(out, plan_covers_machine(plan) ? "all\n"
			     : !plan_names_tasks(plan) ? "the command, with threads and children\n"
			     : setup->targets.shared.processes.count
				     ? ", with threads and new children\n"
				     : "none yet\n");
	describe_list(out, "cgroup", &setup->targets.choice.cgroups);
	describe_list(out, "comm", &plan->comms);
	if (plan->command)
		buffer_printf(out, "command  %s%s%s\n", setup->workload.path,
			      plan->user ? ", as " : "", plan->user ? plan->user : "");
	buffer_add_text(out, "cpus     ");
	describe_ids(out, &plan->cpus);
	buffer_add_text(out, plan->cpus.count ? "\n" : "all\n");
	if (setup->buffer_size)
		buffer_printf(out, "buffer   %s per CPU\n", show_size(setup->buffer_size).text);
	buffer_printf(out, "clock    %s\n", plan_clock(plan));
	if (plan->duration_ns)
		buffer_printf(out, "limit    %s\n", show_duration(plan->duration_ns).text);
	if (breaktrace_is_wanted(setup))
		buffer_add_text(out, "limit    the mark of cyclictest -b --tracemark\n");
}

int capture_describe(const struct plan *plan, bool to_leave, const struct warnings *warnings,
		     struct buffer *out, struct error *err)
{
	CLEANUP(setup_free)
	struct setup setup = {plan, to_leave ? SETUP_TO_LEAVE : SETUP_TO_RECORD, warnings,
			      .is_dry = true};

	if (setup_build(&setup, err))
		return -1;
	describe_events(&setup, out);
	describe_tracer(&setup.tracer, out);
	buffer_add(out, setup.context.description.data, setup.context.description.size);
	describe_scope(&setup, out);
	if (!to_leave)
		placement_describe(plan->placement,
				   plan_samples(plan) || plan->stack_per_event ||
					   setup.context.stack_requests.count,
				   out);
	return out->failed ? fail_memory(err) : 0;
}
