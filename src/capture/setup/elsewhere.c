#include "capture/setup/elsewhere.h"

#include "event/context.h"

struct examples {
	const char *first;
	size_t count;
};

/* Like ktr's own, other people's probes are for the calls that the chosen tasks make. */
static bool is_probe(const char *definitions, const char *name)
{
	int length = strcspn(name, ":");

	return strstr(definitions, TEXT(":%.*s/%s ", length, name, name + length + 1));
}

/* `-e sched` is for following the tasks, and the few of its events that would move are noise. */
static bool is_asked_for(const struct plan *plan, const struct chosen_event *event)
{
	if (starts_with(event->name, "sched:") && !event->is_required)
		return false;
	array_each (choice, &plan->choices)
		if (!choice->excludes && choice_matches(choice, event->name))
			return true;
	return false;
}

/* Triggers but stacktrace act on their instance, or share variables within it. */
static bool is_tied_by_trigger(const struct plan *plan, const char *name)
{
	array_each (choice, &plan->choices)
		array_each (trigger, &choice->triggers)
			if (!strstr(*trigger, "stacktrace") && choice_matches(choice, name))
				return true;
	return false;
}

static void tell(const struct warnings *warnings, struct examples events, const char *consequence)
{
	if (events.count == 1)
		warn(warnings, "%s can fire outside the task that it is about\n%s", events.first,
		     consequence);
	else if (events.count)
		warn(warnings, "%s and %zu more can fire outside the task that they are about\n%s",
		     events.first, events.count - 1, consequence);
}

void widen_events_from_elsewhere(struct event_set *set, const struct plan *plan,
				 const struct tracedir *top, const struct warnings *warnings)
{
	CLEANUP(buffer_free) struct buffer probes = {0};
	struct examples widened = {0}, tied = {0};
	struct error ignored;

	tracedir_read(top, "kprobe_events", &probes, &ignored);
	tracedir_read(top, "uprobe_events", &probes, &ignored);
	array_each (event, &set->events) {
		if (event->machine_wide || !event_fires_elsewhere(event->name) ||
		    !is_asked_for(plan, event) || is_probe(buffer_text(&probes), event->name))
			continue;
		event->machine_wide = !is_tied_by_trigger(plan, event->name);
		struct examples *kind = event->machine_wide ? &widened : &tied;

		if (!kind->count++)
			kind->first = event->name;
	}
	tell(warnings, widened, "Such events are recorded for the whole machine.");
	tell(warnings, tied, "With -R, only those within the task are recorded. Add -a for all.");
}
