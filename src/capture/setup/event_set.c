#include "capture/setup/event_set.h"

#include <stdio.h>

#include "tracefs/events.h"

/* What is wanted of each available event, at the same index. */
struct wish {
	bool is_wanted, is_excluded;
	bool is_needed_whole, needs_every_stack;
	struct chosen_event event; /* `filter` is that of the needs */
};

struct wishes {
	const struct plan *plan;
	const struct strings *names;
	struct wish *items;
};

static bool is_exact(const char *pattern, const char *name)
{
	const char *separator = strpbrk(pattern, ":/");

	return !strcmp(separator ? separator + 1 : pattern, strchr(name, ':') + 1);
}

/* A glob passes over another ktr's probes, which it could not remove while they are on here. */
static bool matches(const char *pattern, const char *name)
{
	bool only_by_name = starts_with(name, "ktr_") || starts_with(name, "synthetic:ktr_") ||
			    !strcmp(name, MARKER_EVENT);

	return event_name_matches(pattern, name) &&
	       (!only_by_name || is_exact(pattern, name) || starts_with(pattern, "ftrace"));
}

bool choice_matches(const struct event_choice *choice, const char *name)
{
	if (choice->probe)
		return starts_with(name, "ktr_") && is_exact(choice->probe, name);
	for (const char *at = choice->patterns; *at; at += *at == ',') {
		int length = strcspn(at, ",");

		if (length && matches(TEXT("%.*s", length, at), name))
			return true;
		at += length;
	}
	return false;
}

static int apply_pattern(struct wishes *wishes, const struct event_choice *choice,
			 const char *pattern, struct error *err)
{
	bool found = false;

	array_each (name, wishes->names) {
		struct wish *wish = &wishes->items[name - wishes->names->items];

		if (!matches(pattern, *name))
			continue;
		found = true;
		wish->is_excluded |= choice->excludes;
		wish->is_wanted |= !choice->excludes;
		wish->event.is_required |= is_exact(pattern, *name);
		if (choice->filter)
			wish->event.filtered_by = choice;
	}
	return found ? 0 : events_fail_unmatched(wishes->names, pattern, err);
}

static int apply_choice(struct wishes *wishes, const struct event_choice *choice, struct error *err)
{
	CLEANUP(strings_free) struct strings patterns = {0};

	if (choice->probe)
		return 0;
	if (!strings_split(&patterns, choice->patterns, ","))
		return fail_memory(err);
	if (!patterns.count)
		return fail_usage(err, "-e needs the name of an event");
	array_each (pattern, &patterns)
		if (apply_pattern(wishes, choice, *pattern, err))
			return -1;
	return 0;
}

/* An event passes if any of the analyses wants it. */
static bool widen_filter(char **filter, const char *more)
{
	char *both;

	if (*filter && !strcmp(*filter, more))
		return true;
	if ((*filter ? asprintf(&both, "(%s) || (%s)", *filter, more)
		     : asprintf(&both, "%s", more)) < 0)
		return false;
	free(*filter);
	*filter = both;
	return true;
}

static bool has_alternative(const struct wishes *wishes, const struct event_need *need)
{
	array_each (other, &wishes->plan->needs)
		array_each (name, wishes->names)
			if (other->is_alternative && other->analysis == need->analysis &&
			    matches(other->name, *name))
				return true;
	return false;
}

static int apply_need(struct wishes *wishes, const struct event_need *need, struct error *err)
{
	bool found = false;

	array_each (name, wishes->names) {
		struct wish *wish = &wishes->items[name - wishes->names->items];

		if (!matches(need->name, *name))
			continue;
		found = true;
		/* Wanted without a filter so far: by -e, or by another need. */
		wish->is_needed_whole |= !need->filter || (wish->is_wanted && !wish->event.filter);
		wish->is_wanted = true;
		wish->event.is_required |= !need->optional && !need->is_alternative;
		wish->event.machine_wide |= need->machine_wide;
		wish->event.wants_stack |= need->wants_stack;
		wish->needs_every_stack |= need->wants_stack && !need->filter;
		if (need->filter &&
		    (!widen_filter(&wish->event.filter, need->filter) ||
		     (need->wants_stack && !widen_filter(&wish->event.stack_filter, need->filter))))
			return fail_memory(err);
	}
	if (found || need->optional || (need->is_alternative && has_alternative(wishes, need)))
		return 0;
	events_fail_unmatched(wishes->names, need->name, err);
	return error_context(err, "this kernel cannot record %s",
			     need->analysis ? need->analysis : "an analysis");
}

static bool grant(struct event_set *set, const struct wish *wish, const char *name)
{
	const struct event_choice *choice = wish->event.filtered_by;
	const char *filter = choice                  ? choice->filter
			     : wish->is_needed_whole ? NULL
						     : wish->event.filter;
	const char *stack_filter =
		choice || wish->needs_every_stack ? filter : wish->event.stack_filter;

	if (!strcmp(name, MARKER_EVENT)) {
		set->wants_markers = true;
		return true;
	}
	struct chosen_event *event = array_push(&set->events);

	if (!event)
		return false;
	*event = wish->event;
	event->name = strdup(name);
	event->filter = filter ? strdup(filter) : NULL;
	event->stack_filter = stack_filter ? strdup(stack_filter) : NULL;
	return event->name && (event->filter || !filter) && (event->stack_filter || !stack_filter);
}

int event_set_make(struct event_set *set, const struct plan *plan, const struct strings *available,
		   struct error *err)
{
	AUTO(free) struct wish *items = calloc(available->count + 1, sizeof(*items));
	struct wishes wishes = {plan, available, items};
	int status = 0;

	if (!items)
		return fail_memory(err);
	for (size_t i = 0; !status && i < plan->choices.count; i++)
		status = apply_choice(&wishes, &plan->choices.items[i], err);
	for (size_t i = 0; !status && i < plan->needs.count; i++)
		status = apply_need(&wishes, &plan->needs.items[i], err);
	for (size_t i = 0; i < available->count; i++) {
		if (!status && items[i].is_wanted && !items[i].is_excluded &&
		    !grant(set, &items[i], available->items[i]))
			status = fail_memory(err);
		free(items[i].event.filter);
		free(items[i].event.stack_filter);
	}
	return status;
}

bool event_set_add(struct event_set *set, const char *name)
{
	return grant(set, &(struct wish){.event.is_required = true}, name);
}

bool event_set_filter(struct event_set *set, const char *name, const char *filter)
{
	array_each (event, &set->events)
		if (!event->filter && !strcmp(event->name, name))
			return (event->filter = strdup(filter));
	return true;
}

bool event_set_add_needed(struct event_set *set, const char *name, const struct event_need *need)
{
	array_each (event, &set->events)
		if (!strcmp(event->name, name))
			return true;
	struct chosen_event *event = array_push(&set->events);

	if (!event)
		return false;
	*event = (struct chosen_event){.name = strdup(name),
				       .filter = need->filter ? strdup(need->filter) : NULL,
				       .machine_wide = need->machine_wide,
				       .wants_stack = need->wants_stack};
	return event->name && (event->filter || !need->filter);
}

void event_set_free(struct event_set *set)
{
	array_each (event, &set->events) {
		free(event->name);
		free(event->filter);
		free(event->stack_filter);
	}
	array_free(&set->events);
}
