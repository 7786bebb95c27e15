/* Merges a source's lanes by time. A lane keeps its own order; ties go to the lower buffer and CPU.
 */
#pragma once

#include "file/source.h"
#include "stream/pause_holes.h"

struct merge_lane {
	uint64_t ts; /* of `record` */
	uint64_t id;
	const struct record *record, *end;
	struct merge_batch *first, *last; /* NULL while the lane is out of the heap */
	bool in_hole;
	struct record hole;
};

/* Start one as {.source = source}. */
struct merge {
	struct source *source;
	/* Called before waiting for the source, if set: a live listing flushes its output here.
	 * False ends the merge. */
	bool (*before_read)(void *context);
	void *context;
	struct map lanes;
	ARRAY(struct merge_lane *) heap;
	ARRAY(struct merge_lane *) unclosed; /* at the end: those that are still in a hole */
	struct merge_batch *spare;
	struct merge_lane *last; /* whose record was handed out, and is not yet stepped over */
	/* Its next record, and the end of those that come before all others. Equal if unknown. */
	const struct record *run, *run_end;
	struct pause_holes pauses;
	uint64_t horizon;
	uint64_t now; /* the latest time so far, to the end of the run */
	bool ended;
};

/* Reads until items may be given out. By then, a recorder has stated its start for good. */
int merge_await_horizon(struct merge *merge, struct error *err);
/* As merge_next(), without its short cut. */
int merge_choose_next(struct merge *merge, struct item *item, struct error *err);

/* Once a run has been handed out: sets the next, unless that takes more than to pick its lane. */
bool merge_next_run(struct merge *merge);

static inline int merge_emit(struct item *item, enum item_type type, const struct merge_lane *lane,
			     uint64_t ts, const struct record *record)
{
	item->type = type;
	item->buffer = lane->id >> 32;
	item->cpu = (uint32_t)lane->id;
	item->ts = ts;
	item->record = *record;
	return 1;
}

/* Fills in all of the item but its format and tasks. Returns 1, or 0 at the end, or -1. */
static inline int merge_next(struct merge *merge, struct item *item, struct error *err)
{
	const struct record *record = merge->run;

	/* Events come in bursts from one CPU, during which the heap stays as it is. */
	if (unlikely(record == merge->run_end))
		return merge_choose_next(merge, item, err);
	merge->run++;
	return merge_emit(item, ITEM_EVENT, merge->last, record->ts, record);
}

void merge_free(struct merge *merge);
