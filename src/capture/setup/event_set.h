/* The events that a plan's patterns and needs come to on this kernel. */
#pragma once

#include "base/bytes.h"
#include "capture/plan.h"

struct chosen_event {
	char *name;                             /* "system:event" */
	char *filter;                           /* or NULL */
	const struct event_choice *filtered_by; /* if the filter is the user's */
	bool is_required;  /* named exactly, so that it is an error if it cannot be turned on */
	bool machine_wide; /* of no use under a pid filter */
	bool is_uprobe;    /* one of ktr's own, which perf may take in ftrace's place */
	bool wants_stack;
	char *stack_filter; /* which of those that are recorded get one; NULL for all */
	uint32_t id;        /* once its format is loaded */
};

/* A zeroed one is empty. */
struct event_set {
	ARRAY(struct chosen_event) events;
	bool wants_markers;
};

/* `available` names the kernel's events. */
int event_set_make(struct event_set *set, const struct plan *plan, const struct strings *available,
		   struct error *err);
/* Adds an event that ktr has defined. False when out of memory. */
bool event_set_add(struct event_set *set, const char *name);
/* Gives one that was added so its kernel filter. False when out of memory. */
bool event_set_filter(struct event_set *set, const char *name, const char *filter);
/* The same for a probe that an analysis needs. Needs of one name share their event. */
bool event_set_add_needed(struct event_set *set, const char *name, const struct event_need *need);
void event_set_free(struct event_set *set);

/* Of a need that describes a probe. */
static inline struct bytes need_next_word(const char **text)
{
	struct bytes word = {*text, strcspn(*text, " ")};

	*text += word.size + strspn(*text + word.size, " ");
	return word;
}

bool choice_matches(const struct event_choice *choice, const char *name);
