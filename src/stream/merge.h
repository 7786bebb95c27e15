/* Merges a source's lanes by time. A lane keeps its own order; ties go to the lower buffer and CPU.
 */
#pragma once

#include "file/source.h"
#include "stream/item.h"

/* Start one as {.source = source}. */
struct merge {
	struct source *source;
	/* Called before waiting for the source, if set: a live listing flushes its output here.
	 * False ends the merge. */
	bool (*before_read)(void *context);
	void *context;
	struct map lanes;
	ARRAY(struct merge_lane *) heap;
	struct merge_batch *spare;
	struct merge_lane *last; /* whose record was handed out, and is not yet stepped over */
	uint64_t horizon, now;
	bool ended;
};

/* Fills in all of the item but its format and task. Returns 1, or 0 at the end, or -1. */
int merge_next(struct merge *merge, struct item *item, struct error *err);
void merge_free(struct merge *merge);
