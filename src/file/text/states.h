/* sched_switch's prev_state as letters or a number, turned into the bits of today's kernels. */
#pragma once

#include "base/bytes.h"

/* What the whole text shows about how it names states. A zeroed one knows nothing. */
struct state_dialect {
	bool has_raw_bits;      /* numbers of a kernel that stored the task's state unmapped */
	bool has_stale_letters; /* trace-cmd's old letters for a newer kernel's bits */
};

/* Also learns the dialect, so it is right only in the second pass. False if it is no state. */
bool state_parse(struct state_dialect *dialect, struct bytes text, uint64_t *state);
