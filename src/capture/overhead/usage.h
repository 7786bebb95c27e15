/* Which processes are ktr's own, and how much CPU time they use during a recording. */
#pragma once

#include "capture/setup/targets.h"

/* Start one with `targets`. */
struct usage {
	const struct targets *targets;
	pid_t command; /* a child, and not one of them */
	uint64_t started_at, used_before, due;
};

/* These add to `news`, and are false when out of memory. */
bool usage_start(struct usage *usage, struct meta *news);
/* Unless `is_last`, only now and then. */
bool usage_note(struct usage *usage, bool is_last, struct meta *news);
