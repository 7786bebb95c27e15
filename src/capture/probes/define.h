/* Makes the kernel's events for sites, through the undo journal, and notes them in the metadata. */
#pragma once

#include "capture/part.h"
#include "capture/probes/site.h"

struct probe_event {
	const char *name; /* within the journal's group */
	uint32_t id;
	struct probe_note note;
	const struct site *site; /* the first, if it has several */
};

struct probe_events {
	struct probe_event *items;
	size_t count;
	size_t capacity;
};

/* The events borrow their strings from the sites. */
int define_sites(struct part_context *context, struct sites *sites, struct probe_events *events,
		 struct error *err);
