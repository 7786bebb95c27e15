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

	const struct warnings *warnings;
};

int enable_events(const struct enabling *enabling, struct error *err);
/* Has ftrace take the stacks that analyses want, where perf cannot. */
int enable_stacks(const struct enabling *enabling, struct error *err);
