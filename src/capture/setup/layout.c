#include "capture/setup/layout.h"

#include "capture/setup/breaktrace.h"
#include "capture/setup/snapshots.h"

bool needs_unfiltered(const struct setup *setup)
{
	array_each (event, &setup->chosen.events)
		if (event->machine_wide)
			return !setup->targets.shared.whole_machine;
	return false;
}

static bool has_own_events(const struct setup *setup)
{
	array_each (event, &setup->chosen.events)
		if (!event->machine_wide || setup->targets.shared.whole_machine)
			return true;
	return plan_has_probes(setup->plan);
}

static int place_tracer(struct setup *setup, struct error *err)
{
	const struct tracer *tracer = &setup->tracer;

	if (!tracer_runs_in(tracer->name, setup->own.dir)) {
		setup->tracer_instance = &setup->borrowed;
		return instance_borrow(&setup->borrowed, setup->journal, tracer->name, err);
	}
	/* With their events, so that a threshold stops both. */
	if (tracer_measures_noise(tracer->name) && setup->unfiltered.dir) {
		setup->tracer_instance = &setup->unfiltered;
		return 0;
	}
	setup->tracer_instance = tracer_keeps_worst_case(tracer) ? &setup->worst_case : &setup->own;
	if (setup->tracer_instance == &setup->own)
		return 0;
	return instance_create(&setup->worst_case, setup->journal, "_latency", err);
}

/* Programs write to the top level's trace_marker, which only newer kernels copy to an instance. */
static int place_markers(struct setup *setup, struct error *err)
{
	if (setup->borrowed.dir)
		return 0;
	if (tracedir_has(setup->own.dir, COPY_MARKERS))
		return instance_create(&setup->markers, setup->journal, MARKERS_SUFFIX, err);
	return instance_borrow(&setup->borrowed, setup->journal, "recording trace_marker", err);
}

static bool own_is_idle(const struct setup *setup)
{
	return !has_own_events(setup) && setup->tracer_instance != &setup->own;
}

static void use(struct setup *setup, struct instance *instance)
{
	for (size_t i = 0; i < setup->instance_count; i++)
		if (setup->instances[i] == instance)
			return;
	if (instance && instance->dir)
		setup->instances[setup->instance_count++] = instance;
}

/* The first is the main buffer, which other tools show without a prefix. */
static void order_instances(struct setup *setup)
{
	struct instance *unread =
		tracer_keeps_worst_case(&setup->tracer) ? setup->tracer_instance : NULL;
	struct instance *borrowed = unread == &setup->borrowed ? NULL : &setup->borrowed;

	if (!unread)
		use(setup, setup->tracer_instance);
	if (own_is_idle(setup)) {
		use(setup, borrowed);
		use(setup, &setup->markers);
	}
	if (!own_is_idle(setup) || !setup->instance_count || setup->unfiltered.dir ||
	    plan_samples(setup->plan) || (setup->plan->is_flight && breaktrace_is_wanted(setup)))
		use(setup, &setup->own);
	use(setup, &setup->unfiltered);
	use(setup, borrowed);
	use(setup, &setup->markers);
	setup->buffer_count = setup->instance_count;
	use(setup, unread);
}

int make_instances(struct setup *setup, struct error *err)
{
	if (instance_create(&setup->own, setup->journal, "", err) ||
	    (needs_unfiltered(setup) &&
	     instance_create(&setup->unfiltered, setup->journal, "_machine", err)) ||
	    (setup->tracer.name && place_tracer(setup, err)) ||
	    (plan_takes_snapshots(setup->plan) &&
	     instance_create(&setup->snapshot, setup->journal, SNAPSHOT_SUFFIX, err)) ||
	    (setup->chosen.wants_markers && place_markers(setup, err)))
		return -1;
	order_instances(setup);
	return mirrors_create(setup, err);
}

static bool holds_events(const struct setup *setup, const struct instance *instance)
{
	return instance == &setup->own || instance == &setup->unfiltered ||
	       instance == &setup->snapshot;
}

/* Not function_graph: with that in both instances, Linux 6.12 has hung while they were removed. */
static bool snapshot_has_tracer(const struct setup *setup)
{
	return setup->snapshot.dir && setup->tracer_instance == &setup->own &&
	       !strcmp(setup->tracer.name, "function");
}

/* Before the size, since setting the clock clears the buffer. */
static int set_clock(const struct setup *setup, const struct instance *instance, struct error *err)
{
	struct setting top;

	if (instance != setup->tracer_instance || !tracer_keeps_worst_case(&setup->tracer))
		return instance_set(instance, "trace_clock", plan_clock(setup->plan), err);
	/* A latency tracer picks the events of its worst case by the top level's time. */
	if (tracedir_read_setting(setup->top, "trace_clock", &top, err))
		return -1;
	return instance_set(instance, "trace_clock", top.text, err);
}

static int measure_costs(struct setup *setup, const struct instance *instance, struct error *err)
{
	const struct plan *plan = setup->plan;

	if (setup->purpose != SETUP_TO_RECORD || !clock_is_nanoseconds(plan_clock(plan)))
		return 0;
	if (instance == &setup->own && plan_needs_ftrace(plan) &&
	    costs_measure_event(&setup->costs, instance, err))
		return -1;
	/* Calls that are too short or too deep to be recorded cost time too, and nobody counts
	 * them. */
	if (instance != setup->tracer_instance ||
	    strcmp(setup->tracer.name, "function_graph") != 0 || plan->tracer.threshold_ns ||
	    plan->tracer.max_depth)
		return 0;
	return costs_measure_graph(&setup->costs, instance, err);
}

static int configure_instance(struct setup *setup, struct instance *instance, struct error *err)
{
	bool is_idle = instance == &setup->own && own_is_idle(setup);
	bool has_function_tracer = instance == &setup->snapshot
					   ? snapshot_has_tracer(setup)
					   : instance == setup->tracer_instance &&
						     tracer_follows_tasks(&setup->tracer);

	/* A mark would fail on a CPU that the instance leaves out. */
	const struct ids *cpus =
		instance == &setup->markers ? &(struct ids){0} : &setup->plan->cpus;

	if (set_clock(setup, instance, err) || measure_costs(setup, instance, err) ||
	    instance_configure(instance, cpus, is_idle ? IDLE_BUFFER_SIZE : setup->buffer_size,
			       err))
		return -1;
	if (setup->plan->stack_per_event && holds_events(setup, instance) &&
	    instance_set_option(instance, "stacktrace", true, err))
		return error_hint(err, "Stacks need CONFIG_STACKTRACE.");
	if ((instance == &setup->own || instance == &setup->snapshot) &&
	    targets_follow(&setup->targets, instance, false, err))
		return -1;
	if (!has_function_tracer)
		return 0;
	if (!setup->targets.shared.whole_machine)
		return targets_follow(&setup->targets, instance, true, err);
	/* Reading a page calls more functions than fit in one. */
	return setup->purpose == SETUP_TO_RECORD
		       ? targets_spare_self(&setup->targets, instance, err)
		       : 0;
}

/* Tracers with threads of their own start these only on a write to tracing_on. */
static void await_exec(struct setup *setup)
{
	struct instance *instances[MAX_INSTANCES + MAX_MIRRORS];
	size_t count = 0;

	for (size_t i = 0; i < setup->instance_count; i++)
		if (setup->instances[i] != &setup->markers &&
		    (setup->instances[i] != setup->tracer_instance ||
		     tracer_follows_tasks(&setup->tracer)))
			instances[count++] = setup->instances[i];
	for (size_t i = 0; i < setup->mirror_count; i++)
		instances[count++] = &setup->mirrors[i].instance;
	targets_await_exec(&setup->targets, setup->top, instances, count);
}

static int configure_snapshot(struct setup *setup, struct error *err)
{
	if (!setup->snapshot.dir)
		return 0;
	if (plan_repeats_snapshots(setup->plan))
		warn(setup->warnings,
		     "the kernel takes snapshots with two buffers in turn\n"
		     "So the last is whole only since the one before it. 'snapshot:1' takes one.");
	if (configure_instance(setup, &setup->snapshot, err))
		return -1;
	if (snapshot_has_tracer(setup))
		return tracer_prepare(&setup->tracer, &setup->snapshot, setup->top, err);
	if (setup->tracer.name)
		warn(setup->warnings,
		     "the snapshot will hold the events, but nothing of %s\n"
		     "For both, use 'ktr record --when EVENT'.",
		     setup->tracer.name);
	return 0;
}

int configure_instances(struct setup *setup, struct error *err)
{
	await_exec(setup);
	for (size_t i = 0; i < setup->instance_count; i++)
		if (configure_instance(setup, setup->instances[i], err))
			return -1;
	if (mirrors_configure(setup, err) || configure_snapshot(setup, err) ||
	    (setup->tracer.name &&
	     tracer_prepare(&setup->tracer, setup->tracer_instance, setup->top, err)))
		return -1;
	array_each (option, &setup->plan->tracer.options)
		if (apply_trace_option(*option, setup->instances, setup->instance_count, setup->top,
				       err))
			return -1;
	/* A buffer that is full and does not overwrite refuses marks. */
	if (setup->markers.dir && instance_set_option(&setup->markers, "overwrite", true, err))
		return -1;
	if (snapshot_has_tracer(setup) && tracer_start(&setup->tracer, &setup->snapshot, err))
		return -1;
	return setup->tracer.name ? tracer_start(&setup->tracer, setup->tracer_instance, err) : 0;
}
