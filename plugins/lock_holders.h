/* For locks.c: sums up the holds of waits, in time that does not grow with how far they overlap. */
#pragma once

#include <ktr/plugin.h>

enum {
	HELD_NS,
	PREEMPTED_NS
};

struct holders {
	struct ktr_run *run;
	struct ktr_tally *tally;  /* by `lock_and_kind` and holder, with the sums above */
	struct ktr_tally *stacks; /* or NULL; the same by where it let go, and by pid */
	struct ktr_tally *windows;
	struct window *last_window;
	size_t budget; /* how many more holds it may keep */
};

struct holders holders_make(struct ktr_run *run, bool obeys_by, size_t budget);
/* False, with nothing added, if that would go beyond the budget. */
bool holders_add(struct holders *holders, const struct ktr_span *wait);
/* Call it before reading the tally. */
void holders_finish(struct holders *holders);
