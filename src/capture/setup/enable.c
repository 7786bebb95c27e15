#include "capture/setup/enable.h"

#include "base/patterns.h"
#include "capture/setup/snapshots.h"
#include "capture/setup/syscall_triggers.h"
#include "tracefs/events.h"

static const struct instance *instance_of(const struct enabling *enabling,
					  const struct chosen_event *event)
{
	return event->machine_wide ? enabling->unfiltered : enabling->usual;
}

static const char *const of_the_machine[] = {"sched:*",      "task:*",      "block:*", "irq*",
					     "timer:*",      "workqueue:*", "power:*", "oom:*",
					     "compaction:*", "vmscan:*",    NULL};

static bool must_be_whole(const struct chosen_event *event)
{
	const char *name = event->name;

	return (event->machine_wide && starts_with(name, "ktr_")) ||
	       matches_any(name, of_the_machine);
}

/* `filter` may be NULL. */
static int write_filter(const struct enabling *enabling, const struct chosen_event *event,
			const char *filter, struct error *err)
{
	const struct instance *instance = instance_of(enabling, event);
	struct event_file file = event_file(event->name, "filter");
	CLEANUP(buffer_free) struct buffer both = {0};

	if (*enabling->not_self && !instance->follows_tasks && !must_be_whole(event)) {
		if (filter)
			buffer_printf(&both, "(%s) && ", filter);
		buffer_printf(&both, "(%s)", enabling->not_self);
		if (!tracedir_write(instance->dir, file.path, buffer_text(&both), err))
			return 0;
	}
	return filter ? tracedir_write(instance->dir, file.path, filter, err) : 0;
}

static int note_filtered(const struct enabling *enabling, const struct chosen_event *event,
			 struct error *err)
{
	struct trace_buffer *notes =
		event->machine_wide ? enabling->unfiltered_notes : enabling->usual_notes;

	return array_add(&notes->filtered, event->id) ? 0 : fail_memory(err);
}

/* As in the kernel, a filter for many events applies to those that have its fields. */
static int filter_choice(const struct enabling *enabling, const struct event_choice *choice,
			 struct error *err)
{
	const struct chosen_event *misfit = NULL;
	size_t fits = 0, misfits = 0;
	struct error refusal, ignored;

	array_each (event, &enabling->chosen->events) {
		if (event->filtered_by != choice)
			continue;
		if (!write_filter(enabling, event, event->filter, misfit ? &ignored : &refusal)) {
			fits++;
			if (note_filtered(enabling, event, err))
				return -1;
			continue;
		}
		misfit = misfit ? misfit : event;
		misfits++;
		write_filter(enabling, event, NULL, &ignored);
	}
	if (misfit && !fits) {
		*err = refusal;
		return error_hint(err, "'ktr list events %s --fields' shows the fields.",
				  misfit->name);
	}
	if (misfit)
		warn(enabling->warnings,
		     "the filter '%s' does not fit %zu event%s of -e %s, such as %s\n"
		     "Those are recorded whole.",
		     choice->filter, misfits, plural(misfits), choice->patterns, misfit->name);
	return 0;
}

/* A histogram that uses timestamps sets its instance's clock, by default to "global". */
static int add_with_clock(struct buffer *text, const char *trigger, const char *clock,
			  struct error *err)
{
	const char *own = strstr(trigger, ":clock=");

	trigger += strspn(trigger, " \t");
	if (!starts_with(trigger, "hist:") || !strstr(trigger, "common_timestamp")) {
		buffer_add_text(text, trigger);
		return 0;
	}
	if (!own) {
		buffer_printf(text, "hist:clock=%s%s", clock, trigger + strlen("hist"));
		return 0;
	}
	own += strlen(":clock=");
	if (!bytes_equal((struct bytes){own, strcspn(own, ": ")}, clock))
		return fail_usage(
			err, "a histogram's clock is the whole recording's\nChoose it with -C.");
	buffer_add_text(text, trigger);
	return 0;
}

static int add_trigger(const struct enabling *enabling, const struct chosen_event *event,
		       const char *trigger, struct error *err)
{
	const struct instance *instance = instance_of(enabling, event);
	const char *name = event->name;
	CLEANUP(buffer_free) struct buffer text = {0};
	/* A trigger without a condition fires before the pid filter is looked at. */
	bool needs_condition = instance->follows_tasks && !strstr(trigger, " if ");

	if (add_with_clock(&text, trigger, plan_clock(enabling->plan), err))
		return -1;
	buffer_add_text(&text, needs_condition ? " if common_pid >= 0" : "");
	if (!tracedir_append(instance->dir, event_file(name, "trigger").path, buffer_text(&text),
			     err))
		return 0;
	if (starts_with(trigger, "hist") &&
	    !tracedir_has(instance->dir, event_file(name, "hist").path))
		return error_hint(err, "Histograms need CONFIG_HIST_TRIGGERS.");
	return error_hint(err, "A trigger is like 'stacktrace', or 'traceoff:1 if FILTER'.");
}

static int add_triggers(const struct enabling *enabling, const struct event_choice *choice,
			struct error *err)
{
	array_each (trigger, &choice->triggers)
		array_each (event, &enabling->chosen->events)
			if (choice_matches(choice, event->name) &&
			    trigger_serves_snapshot(enabling->plan, *trigger) ==
				    enabling->is_snapshot &&
			    add_trigger(enabling, event, *trigger, err))
				return -1;
	return 0;
}

static int add_user_stacks(const struct instance *instance, struct error *err)
{
	if (!tracedir_has(instance->dir, "options/userstacktrace"))
		return 0;
	return instance_set_option(instance, "userstacktrace", true, err);
}

int enable_user_stacks(const struct enabling *enabling, struct error *err)
{
	return add_user_stacks(enabling->usual, err) ? -1
						     : add_user_stacks(enabling->unfiltered, err);
}

static int add_stack(const struct enabling *enabling, const struct chosen_event *event,
		     struct error *err)
{
	const struct instance *instance = instance_of(enabling, event);
	CLEANUP(buffer_free) struct buffer trigger = {0};

	buffer_printf(&trigger, "stacktrace%s%s", event->stack_filter ? " if " : "",
		      event->stack_filter ? event->stack_filter : "");
	if (!enabling->plan->stack_per_event &&
	    add_trigger(enabling, event, buffer_text(&trigger), err) && err->code != EEXIST)
		return error_context(err, "cannot record stacks, which need CONFIG_STACKTRACE");
	return add_user_stacks(instance, err);
}

int enable_stacks(const struct enabling *enabling, struct error *err)
{
	array_each (event, &enabling->chosen->events)
		if (event->wants_stack && add_stack(enabling, event, err))
			return -1;
	return 0;
}

static int turn_on(const struct enabling *enabling, bool uprobes, struct error *err)
{
	struct error refusal;
	size_t refused = 0;

	array_each (event, &enabling->chosen->events) {
		struct trace_buffer *notes =
			event->machine_wide ? enabling->unfiltered_notes : enabling->usual_notes;

		if (event->is_uprobe != uprobes)
			continue;
		if (!tracedir_write(instance_of(enabling, event)->dir,
				    event_file(event->name, "enable").path, "1", &refusal)) {
			if (!array_add(&notes->enabled, event->id))
				return fail_memory(err);
		} else if (event->is_required || ++refused == enabling->chosen->events.count) {
			*err = refusal;
			return error_context(err, "cannot turn %s on", event->name);
		} else if (refused <= 3) {
			warn(enabling->warnings, "%s is left out: %s", event->name,
			     strerror(refusal.code));
		}
	}
	if (refused > 3)
		warn(enabling->warnings, "left out as well: %zu more event%s", refused - 3,
		     plural(refused - 3));
	return 0;
}

int enable_events(const struct enabling *enabling, struct error *err)
{
	if (check_syscall_triggers(enabling->plan, enabling->chosen, enabling->usual, err))
		return -1;
	array_each (choice, &enabling->plan->choices)
		if ((choice->filter && filter_choice(enabling, choice, err)) ||
		    (!choice->probe && !enabling->is_snapshot &&
		     add_triggers(enabling, choice, err)))
			return -1;
	array_each (event, &enabling->chosen->events)
		if (!event->filtered_by && (write_filter(enabling, event, event->filter, err) ||
					    (event->filter && note_filtered(enabling, event, err))))
			return -1;
	return turn_on(enabling, false, err);
}

/* The triggers come last, since they fire whether or not there is anything to keep. */
int enable_snapshot(const struct enabling *usual, const struct instance *instance,
		    struct error *err)
{
	struct trace_buffer unused = {0};
	struct enabling enabling = {
		usual->plan, usual->chosen, instance,        instance,
		&unused,     &unused,       usual->not_self, .is_snapshot = true};
	int status =
		enable_events(&enabling, err) ? -1 : instance_set(instance, "tracing_on", "1", err);

	array_each (choice, &usual->plan->choices)
		if (!status && !choice->probe)
			status = add_triggers(&enabling, choice, err);
	ids_free(&unused.enabled);
	ids_free(&unused.filtered);
	return status;
}

int enable_uprobes(const struct enabling *enabling, struct error *err)
{
	return turn_on(enabling, true, err);
}
