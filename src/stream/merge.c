#include "stream/merge.h"

#include "base/sift.h"

#define LONGEST_RUN 32
#define PAYLOAD_AHEAD 512 /* the next of its kind lie behind it */

struct merge_batch {
	struct batch batch;
	struct merge_batch *next;
};

static inline bool is_before(struct merge_lane *const *a, struct merge_lane *const *b)
{
	return (*a)->ts < (*b)->ts || ((*a)->ts == (*b)->ts && (*a)->id < (*b)->id);
}

static bool heap_add(struct merge *merge, struct merge_lane *lane)
{
	if (!array_add(&merge->heap, lane))
		return false;
	sift_up(&merge->heap, merge->heap.count - 1, is_before);
	return true;
}

static void start_batch(struct merge_lane *lane)
{
	const struct batch *batch = &lane->first->batch;

	lane->record = batch->records.items;
	lane->end = batch->records.items + batch->records.count;
	lane->ts = lane->record->ts;
}

/* Steps over the record at the top of the heap. */
static ALWAYS_INLINE void advance(struct merge *merge, struct merge_lane *lane)
{
	if (likely(++lane->record < lane->end)) {
		lane->ts = lane->record->ts;
	} else {
		struct merge_batch *done = lane->first;

		lane->first = done->next;
		done->next = merge->spare;
		merge->spare = done;
		if (lane->first)
			start_batch(lane);
		else
			merge->heap.items[0] = merge->heap.items[--merge->heap.count];
	}
	sift_down(&merge->heap, 0, is_before);
}

static int read_batch(struct merge *merge, struct error *err)
{
	if (!merge->spare && !(merge->spare = calloc(1, sizeof(*merge->spare))))
		return fail_memory(err);
	struct merge_batch *node = merge->spare;

	bool is_wanted = !merge->before_read || merge->before_read(merge->context);
	int got = is_wanted ? source_next(merge->source, &node->batch, &merge->horizon, err) : 0;

	merge->ended = !got;
	pause_holes_update(&merge->pauses, merge->source, merge->ended);
	if (got <= 0 || !node->batch.records.count)
		return MIN(got, 0);
	uint64_t id = map_pair(node->batch.buffer, node->batch.cpu);
	struct merge_lane *lane = map_obtain(&merge->lanes, id, sizeof(*lane));

	if (!lane)
		return fail_memory(err);
	merge->spare = take(node->next);
	if (lane->first) {
		lane->last = lane->last->next = node;
		return 0;
	}
	lane->id = id;
	lane->first = lane->last = node;
	start_batch(lane);
	return heap_add(merge, lane) ? 0 : fail_memory(err);
}

int merge_await_horizon(struct merge *merge, struct error *err)
{
	while (!merge->ended && !merge->horizon)
		if (read_batch(merge, err))
			return -1;
	return 0;
}

static int close_hole(struct merge_lane *lane, uint64_t ts, struct item *item)
{
	lane->in_hole = false;
	item->format = NULL;
	item->task = NULL;
	return merge_emit(item, ITEM_LOSS, lane, ts, &lane->hole);
}

static int by_falling_id(const void *left, const void *right)
{
	const struct merge_lane *const *a = left, *const *b = right;

	return COMPARE((*b)->id, (*a)->id);
}

static bool list_unclosed(struct merge *merge)
{
	map_each (slot, &merge->lanes) {
		struct merge_lane *lane = slot->value;

		if (lane->in_hole && !array_add(&merge->unclosed, lane))
			return false;
	}
	array_sort(&merge->unclosed, by_falling_id);
	return true;
}

static int close_last_holes(struct merge *merge, struct item *item, struct error *err)
{
	if (!merge->unclosed.count && !list_unclosed(merge))
		return fail_memory(err);
	if (!merge->unclosed.count)
		return 0;
	/* The census also knows of events that were skipped. */
	return close_hole(merge->unclosed.items[--merge->unclosed.count],
			  MAX(merge->now, merge->source->census.last_ts), item);
}

/* Up to which time the top lane's records come before anything else. */
static inline uint64_t lead_of_top(const struct merge *merge)
{
	uint64_t lead = MIN(merge->ended ? UINT64_MAX : merge->horizon, merge->pauses.due);

	if (merge->heap.count > 1)
		lead = MIN(lead, merge->heap.items[1]->ts);
	return merge->heap.count > 2 ? MIN(lead, merge->heap.items[2]->ts) : lead;
}

/* Takes as many of the top lane's events as come before all others, and leaves it at the last. */
static ALWAYS_INLINE void start_run(struct merge *merge, struct merge_lane *lane)
{
	const struct record *first = lane->record, *record = first;
	const struct record *end =
		lane->end - first > LONGEST_RUN ? first + LONGEST_RUN : lane->end;
	uint64_t lead = lead_of_top(merge), now = merge->now;

	/* Another core unpacked these, so each record and each payload would be waited for. */
	do {
		__builtin_prefetch(record + LONGEST_RUN);
		__builtin_prefetch(record->data + PAYLOAD_AHEAD);
		now = MAX(now, record->ts);
	} while (++record < end && record->ts < lead && likely(record_is_event(record)));
	merge->now = now;
	merge->last = lane;
	merge->run = first;
	merge->run_end = record;
	lane->record = record - 1;
}

bool merge_next_run(struct merge *merge)
{
	advance(merge, take(merge->last));
	struct merge_lane *lane = merge->heap.items[0];

	if (unlikely(!merge->heap.count || lane->ts >= merge->pauses.due ||
		     (lane->ts >= merge->horizon && !merge->ended) || lane->in_hole ||
		     !record_is_event(lane->record)))
		return false;
	start_run(merge, lane);
	return true;
}

static uint64_t next_record_ts(const struct merge *merge)
{
	return merge->heap.count ? merge->heap.items[0]->ts : UINT64_MAX;
}

int merge_choose_next(struct merge *merge, struct item *item, struct error *err)
{
	if (merge->last)
		advance(merge, take(merge->last));
	while (!merge->ended && MIN(next_record_ts(merge), merge->pauses.due) >= merge->horizon)
		if (read_batch(merge, err))
			return -1;
	if (unlikely(merge->pauses.due <= next_record_ts(merge)) &&
	    merge->pauses.due != UINT64_MAX) {
		pause_holes_next(&merge->pauses, merge->source, merge->ended, merge->now, item);
		merge->now = item->ts;
		return 1;
	}
	if (unlikely(!merge->heap.count))
		return close_last_holes(merge, item, err);

	struct merge_lane *lane = merge->heap.items[0];

	merge->now = MAX(merge->now, lane->ts);
	if (unlikely(lane->in_hole))
		return close_hole(lane, merge->now, item);
	if (likely(record_is_event(lane->record))) {
		start_run(merge, lane);
		return merge_emit(item, ITEM_EVENT, lane, lane->ts, merge->run++);
	}
	merge->last = lane;
	item->format = NULL;
	item->task = NULL;
	lane->in_hole = true;
	lane->hole = *lane->record;
	return merge_emit(item, ITEM_HOLE, lane, merge->now, lane->record);
}

static void free_batches(struct merge_batch *node)
{
	while (node) {
		struct merge_batch *next = node->next;

		batch_free(&node->batch);
		free(node);
		node = next;
	}
}

void merge_free(struct merge *merge)
{
	map_each (slot, &merge->lanes)
		free_batches(((struct merge_lane *)slot->value)->first);
	map_free_values(&merge->lanes);
	free_batches(take(merge->spare));
	array_free(&merge->heap);
	array_free(&merge->unclosed);
}
