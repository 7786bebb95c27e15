/*
 * ktr waits for the reader of its output for as long as that takes, until a signal asks it to end.
 * From then on, a reader that is stuck has three seconds.
 */
#pragma once

#include "base/backlog.h"
#include "base/units.h"

#define PATIENCE_STEP_NS (50 * NS_PER_MS)

/* A zeroed one is ready. */
struct patience {
	uint64_t asked_ns, progress_ns;
};

/* For each step of a wait. A second signal ends the wait at once. */
bool patience_lasts(struct patience *patience, bool has_progressed);
void patience_end(const struct patience *patience);

/* Until the reader has taken a whole trace. */
int await_reader(struct backlog *backlog, struct error *err);

/*
 * Once only text is left to write, by calls that may block: lets the signal end ktr after all, if
 * that has to wait for standard output, standard error or `screen`, which may be -1.
 */
void end_if_stuck(int screen);
