#include "capture/setup/setup.h"

#include "base/suggest.h"
#include "capture/probes/needed_uprobes.h"
#include "capture/ring/syscall_buffers.h"
#include "capture/setup/breaktrace.h"
#include "capture/setup/buffer_size.h"
#include "capture/setup/elsewhere.h"
#include "capture/setup/enable.h"
#include "capture/setup/function_commands.h"
#include "capture/setup/layout.h"
#include "capture/setup/needed_kprobes.h"
#include "capture/setup/snapshots.h"
#include "capture/setup/uprobes.h"
#include "tracefs/events.h"

static int check_clock(const struct tracedir *top, const char *clock, struct error *err)
{
	CLEANUP(strings_free) struct strings clocks = {0};
	struct suggest suggest = {.wanted = clock};

	if (ring_list_clocks(top, &clocks, err))
		return -1;
	if (strings_contain(&clocks, clock))
		return 0;
	array_each (name, &clocks)
		suggest_offer(&suggest, *name);
	fail(err, "this kernel has no trace clock '%s'", clock);
	suggest_hint(&suggest, err);
	return error_hint(err, "'ktr list clocks' shows those that it has. For CPUs, use --cpus.");
}

static int check_cpus(const struct tracedir *top, const struct ids *cpus, struct error *err)
{
	CLEANUP(ids_free) struct ids possible = {0};

	if (ring_list_cpus(top, &possible, err))
		return -1;
	array_each (cpu, cpus)
		if (!ids_contain(&possible, *cpu))
			return fail(err, "this machine has no CPU %u: its last is %u", *cpu,
				    possible.items[possible.count - 1]);
	return 0;
}

static int choose_events(struct setup *setup, struct error *err)
{
	const struct plan *plan = setup->plan;
	CLEANUP(strings_free) struct strings available = {0};

	if (!plan->choices.count && !plan->needs.count)
		return 0;
	if (events_list(setup->top, &available, err) ||
	    event_set_make(&setup->chosen, plan, &available, err))
		return -1;
	if (!setup->targets.shared.whole_machine)
		widen_events_from_elsewhere(&setup->chosen, plan, setup->top, setup->warnings);
	return 0;
}

static int check_plan(struct setup *setup, struct error *err)
{
	const struct plan *plan = setup->plan;

	if (check_clock(setup->top, plan_clock(plan), err) ||
	    check_cpus(setup->top, &plan->cpus, err) ||
	    targets_check(&setup->targets, plan, setup->purpose != SETUP_TO_LEAVE, setup->warnings,
			  err) ||
	    (plan->command && workload_find(&setup->workload, plan->command, plan->user, err)) ||
	    choose_events(setup, err) || tracer_check(&setup->tracer, plan, setup->top, err))
		return -1;
	array_each (module, &setup->tracer.awaited)
		warn(setup->warnings, "the module %s is not loaded, so its filter waits for that",
		     *module);
	if (setup->purpose != SETUP_TO_SUM && !setup->chosen.events.count &&
	    !setup->chosen.wants_markers && !setup->tracer.name &&
	    !plan_has_function_commands(plan) && !plan_has_probes(plan) && !plan_samples(plan))
		return fail_usage(err,
				  "nothing is left to record\nName events with -e, before any -v.");
	return choose_buffer_size(plan,
				  1 + needs_unfiltered(setup) + 2 * plan_takes_snapshots(plan),
				  &setup->buffer_size, err);
}

static bool follows_members(const struct setup *setup)
{
	return setup->purpose == SETUP_TO_RECORD ||
	       (setup->purpose == SETUP_TO_SUM && plan_lets_tasks_join(setup->plan));
}

/* Two ktr that start together must not both find the top level, or the graph settings, free. */
static int prepare_kernel(struct setup *setup, struct error *err)
{
	bool shares = setup->tracer.name || setup->chosen.wants_markers;

	if (!(setup->journal = journal_open(setup->top, err)))
		return -1;
	AUTO(journal_unlock)
	int lock = shares ? journal_lock_shared_settings(setup->journal, err) : -1;

	if ((shares && lock < 0) || function_commands_define(setup, err) ||
	    make_instances(setup, err) ||
	    targets_launch(&setup->targets, setup->plan, &setup->workload, setup->own.dir, err) ||
	    (follows_members(setup) && members_open(&setup->members, &setup->targets, setup->top,
						    setup->journal, &setup->collector.news, err)) ||
	    configure_instances(setup, err))
		return -1;
	breaktrace_arm(setup);
	return setup_describe(setup, err);
}

static int join(struct setup *setup, const struct part *part, struct error *err)
{
	void *state = NULL;
	int status = part->prepare(&setup->context, &state, err);

	if (state)
		setup->parts[setup->part_count++] = (struct joined_part){part, state};
	return status;
}

static int prepare_parts(struct setup *setup, struct error *err)
{
	struct part_context *context = &setup->context;

	*context = (struct part_context){
		.plan = setup->plan,
		.processes = &setup->targets.shared.processes,
		.top = setup->top,
		.warnings = setup->warnings,
		.journal = setup->journal,
		.news = &setup->collector.news,
		.symbols = setup->collector.symbols,
		.stacks_buffer = MAX_BUFFERS,
	};
	setup_load_trigger_formats(setup);
	if (setup_load_formats(setup, err))
		return -1;
	if (join(setup, &probe_part, err) || place_needed_kprobes(context, &setup->chosen, err) ||
	    place_needed_uprobes(context, &setup->targets.shared, &setup->chosen, err))
		return -1;
	if (setup->purpose == SETUP_TO_RECORD &&
	    (join(setup, &perf_part, err) || join(setup, &snapshot_part, err)))
		return -1;
	if (setup->is_dry)
		return 0;
	array_each (name, &context->defined_events)
		if (!event_set_add(&setup->chosen, *name))
			return fail_memory(err);
	array_each (filter, &context->defined_filters)
		if (!event_set_filter(&setup->chosen, filter->event, filter->text))
			return fail_memory(err);
	return setup_load_formats(setup, err);
}

static bool takes_stacks(const struct setup *setup)
{
	return setup->plan->stack_per_event || plan_samples(setup->plan) ||
	       setup->context.stack_requests.count;
}

static bool events_name_kernel_code(const struct setup *setup)
{
	const struct meta *news = &setup->collector.news;

	array_each (event, &setup->chosen.events) {
		const struct format *format = catalog_get(&news->catalog, event->id);

		/* Those of the scheduler that do are about kernel threads. */
		if (format && mentions_kernel_code(news, format) &&
		    (setup->targets.shared.whole_machine || strcmp(format->system, "sched") != 0))
			return true;
	}
	return setup->chosen.wants_markers;
}

/* It takes seconds on a slow machine, which would show in the trace and delay its end. */
static int read_kernel_symbols(struct setup *setup, struct error *err)
{
	bool is_thorough = (setup->tracer.name && !tracer_measures_noise(setup->tracer.name)) ||
			   plan_has_function_commands(setup->plan) ||
			   (takes_stacks(setup) && setup->targets.shared.whole_machine);

	if (!is_thorough && !takes_stacks(setup) && !events_name_kernel_code(setup))
		return 0;
	return kernel_symbols_watch(setup->collector.symbols, is_thorough, err);
}

static bool has_every_switch(const struct setup *setup)
{
	array_each (event, &setup->chosen.events)
		if (!strcmp(event->name, "sched:sched_switch"))
			return !event->filter;
	return false;
}

static int open_readers(struct setup *setup, struct error *err)
{
	struct reader_input inputs[MAX_INSTANCES] = {0};

	if (read_kernel_symbols(setup, err))
		return -1;
	for (size_t i = 0; i < setup->buffer_count; i++)
		inputs[i] =
			(struct reader_input){setup->instances[i]->dir, .cpus = setup->plan->cpus};
	if (collector_open(&setup->collector, setup->top, inputs, setup->buffer_count,
			   setup->plan->placement, err))
		return -1;
	task_names_rely_on_events(setup->collector.names, has_every_switch(setup));
	return 0;
}

static int attach_parts(struct setup *setup, struct error *err)
{
	for (struct joined_part *at = setup->parts; at < setup->parts + setup->part_count; at++)
		if (at->part->attach && at->part->attach(at->state, &setup->targets.shared, err))
			return -1;
	return 0;
}

static struct trace_buffer *notes_of(struct setup *setup, const struct instance *instance)
{
	for (size_t i = 0; i < setup->buffer_count; i++)
		if (setup->instances[i] == instance)
			return &setup->collector.news.buffers.items[i];
	return NULL;
}

/* Copying costs each call some time, so it is done only for what will be kept. */
static int size_syscall_copies(const struct setup *setup, struct error *err)
{
	bool is_wanted = false;

	if (!tracedir_has(setup->own.dir, SYSCALL_COPY_SIZE))
		return 0;
	array_each (format, &setup->collector.news.catalog.formats)
		is_wanted |= syscall_copy_is_wanted(*format, setup->plan->syscall_buffers);
	array_each (event, &setup->chosen.events)
		is_wanted |= event->filter && strstr(event->filter, "_val");
	return instance_set(&setup->own, SYSCALL_COPY_SIZE, is_wanted ? "4096" : "0", err);
}

static int make_up_for_perf(const struct setup *setup, const struct enabling *enabling,
			    struct error *err)
{
	const struct part_context *context = &setup->context;
	bool lacks_stacks = context->stack_requests.count && !context->stacks_served;
	bool lacks_user_stacks = context->user_stack_requests.count && !context->user_stacks_served;

	if (setup->purpose == SETUP_TO_LEAVE && lacks_stacks)
		warn(setup->warnings,
		     "using ftrace's stacks, whose user part is at most 8 unnamed frames\n"
		     "'ktr record' takes whole ones.");
	if ((!context->uprobes_served && enable_uprobes(enabling, err)) ||
	    (lacks_user_stacks && enable_user_stacks(enabling, err)))
		return -1;
	return lacks_stacks ? enable_stacks(enabling, err) : 0;
}

static int turn_events_on(struct setup *setup, struct error *err)
{
	const struct instance *unfiltered =
		setup->unfiltered.dir ? &setup->unfiltered : &setup->own;

	CLEANUP(buffer_free) struct buffer not_self = {0};

	if (setup->purpose == SETUP_TO_RECORD)
		targets_filter_out_self(&setup->targets, &not_self);

	struct enabling enabling = {
		.plan = setup->plan,
		.chosen = &setup->chosen,
		.usual = &setup->own,
		.unfiltered = unfiltered,
		.usual_notes = notes_of(setup, &setup->own),
		.unfiltered_notes = notes_of(setup, unfiltered),
		.not_self = buffer_text(&not_self),

		.warnings = setup->warnings,
	};

	/*
	 * A tracepoint calls its users in the order that they came. A stack must follow its event,
	 * and a pause must hold neither.
	 */
	if ((setup->purpose == SETUP_TO_RECORD && offer_uprobes(setup, err)) ||
	    size_syscall_copies(setup, err) || mirrors_enable(setup, true, err) ||
	    function_commands_arm(setup, false, err) || enable_events(&enabling, err) ||
	    (setup->purpose == SETUP_TO_RECORD && attach_parts(setup, err)))
		return -1;
	/* A part that adds a buffer moves the others. */
	enabling.usual_notes = notes_of(setup, &setup->own);
	enabling.unfiltered_notes = notes_of(setup, unfiltered);
	if (make_up_for_perf(setup, &enabling, err) || mirrors_enable(setup, false, err))
		return -1;
	return setup->snapshot.dir ? enable_snapshot(&enabling, &setup->snapshot, err) : 0;
}

static void remove_leftovers(const struct setup *setup)
{
	struct leftovers found = journal_sweep(setup->top, SWEEP_DEAD, setup->warnings);

	if (found.dead > found.stuck)
		warn(setup->warnings, "removed what an earlier ktr had left in the kernel");
}

/* A profile needs no tracefs, and so works for a user whom perf_event_paranoid allows. */
static int build_for_perf_alone(struct setup *setup, struct error *err)
{
	const struct plan *plan = setup->plan;

	if (targets_check(&setup->targets, plan, false, setup->warnings, err) ||
	    (plan->command && workload_find(&setup->workload, plan->command, plan->user, err)) ||
	    collector_init(&setup->collector, NULL, plan->command_line, setup->warnings, err) ||
	    prepare_parts(setup, err))
		return -1;
	if (setup->is_dry)
		return 0;
	if (targets_launch(&setup->targets, plan, &setup->workload, NULL, err) ||
	    setup_describe(setup, err) || open_readers(setup, err))
		return -1;
	return attach_parts(setup, err);
}

const struct tracedir *setup_main_dir(const struct setup *setup)
{
	return setup->buffer_count ? setup->instances[0]->dir : NULL;
}

int setup_build(struct setup *setup, struct error *err)
{
	bool is_dry = setup->is_dry;

	setup->workload.placement = setup->plan->placement;
	if (!(setup->top = tracedir_open_top(err)))
		return plan_needs_ftrace(setup->plan) || setup->plan->clock
			       ? -1
			       : build_for_perf_alone(setup, err);
	if (!is_dry)
		remove_leftovers(setup);
	if (check_plan(setup, err) ||
	    collector_init(&setup->collector, setup->top, setup->plan->command_line,
			   setup->warnings, err) ||
	    (!is_dry && prepare_kernel(setup, err)) || prepare_parts(setup, err))
		return -1;
	if (is_dry)
		return function_commands_define(setup, err);
	if (setup->purpose == SETUP_TO_SUM)
		return 0;
	if (setup->purpose == SETUP_TO_RECORD && open_readers(setup, err))
		return -1;
	costs_measure_before_events(&setup->costs);
	return turn_events_on(setup, err)
		       ? -1
		       : costs_state(&setup->costs, &setup->chosen, &setup->context, err);
}

static int turn_on(const struct instance *instance, struct error *err)
{
	return instance->starts_at_exec ? 0 : tracedir_write(instance->dir, "tracing_on", "1", err);
}

int setup_turn_on(struct setup *setup, struct error *err)
{
	for (size_t i = 0; i < setup->mirror_count; i++)
		if (turn_on(&setup->mirrors[i].instance, err))
			return -1;
	for (size_t i = 0; i < setup->instance_count; i++)
		if (turn_on(setup->instances[i], err))
			return -1;
	if (setup->markers.dir && tracedir_write(setup->markers.dir, COPY_MARKERS, "1", err))
		return -1;
	/* A latency tracer has been measuring all along, with nowhere to write. */
	if (tracer_keeps_worst_case(&setup->tracer) &&
	    tracedir_write(setup->tracer_instance->dir, "tracing_max_latency", "0", err))
		return -1;
	return function_commands_arm(setup, true, err);
}

int setup_let_command_go(struct setup *setup, struct error *err)
{
	return setup->workload.pid ? workload_release(&setup->workload, err) : 0;
}

int setup_go(struct setup *setup, struct error *err)
{
	return setup_turn_on(setup, err) ? -1 : setup_let_command_go(setup, err);
}

int setup_halt(struct setup *setup, struct error *err)
{
	for (size_t i = 0; i < setup->instance_count; i++)
		if (ring_stop(setup->instances[i]->dir, err))
			return -1;
	return 0;
}

void setup_release(struct setup *setup)
{
	while (setup->part_count) {
		const struct joined_part *joined = &setup->parts[--setup->part_count];

		if (joined->part->release)
			joined->part->release(joined->state);
	}
	collector_close(&setup->collector);
}

void setup_free(struct setup *setup)
{
	setup_release(setup);
	members_close(setup->members);
	workload_free(&setup->workload);
	instance_close(&setup->own);
	instance_close(&setup->unfiltered);
	instance_close(&setup->borrowed);
	instance_close(&setup->markers);
	instance_close(&setup->worst_case);
	instance_close(&setup->snapshot);
	for (size_t i = 0; i < setup->mirror_count; i++)
		instance_close(&setup->mirrors[i].instance);
	journal_undo(setup->journal, setup->warnings);
	tracedir_close(setup->top);

	buffer_free(&setup->context.description);
	strings_free(&setup->context.defined_events);
	array_free(&setup->context.stack_requests);
	array_free(&setup->context.user_stack_requests);
	array_free(&setup->context.uprobes);
	event_set_free(&setup->chosen);
	tracer_free(&setup->tracer);
	targets_free(&setup->targets);
	*setup = (struct setup){0};
}
