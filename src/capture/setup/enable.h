/* Turning the chosen events on, with their filters, triggers and stacks. */
#pragma once

#include "capture/setup/event_set.h"
#include "capture/setup/instance.h"
#include "file/meta.h"

struct enabling {
	const struct plan *plan;
	const struct event_set *chosen;
	const struct instance *usual;
	const struct instance *unfiltered; /* for machine-wide events; may be `usual` */
	struct trace_buffer *usual_notes, *unfiltered_notes;
	const char *not_self; /* a filter, or "" */
	bool is_snapshot;     /* set by enable_snapshot() */

	const struct warnings *warnings;
};

/* All but those marked `is_uprobe`, which get only their filters. */
int enable_events(const struct enabling *enabling, struct error *err);
/* The same once more, in the instance of snapshots.h, which it also turns on. */
int enable_snapshot(const struct enabling *usual, const struct instance *instance,
		    struct error *err);

/* These have ftrace do what perf has not taken on. */
int enable_uprobes(const struct enabling *enabling, struct error *err);
int enable_user_stacks(const struct enabling *enabling, struct error *err);
int enable_stacks(const struct enabling *enabling, struct error *err);
