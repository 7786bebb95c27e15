/* What a snapshot trigger has kept, as a trace of its own beside the recording. */
#pragma once

#include "base/backlog.h"
#include "capture/plan.h"

/*
 * Saves the snapshot of the recording whose journal has this name, if there is one. "x.ktr" gives
 * x.snapshot.ktr. A failure is no reason to lose the recording, and so is only said.
 */
void save_snapshot(const struct plan *plan, const char *recording, const char *output,
		   struct backlog *messages);
