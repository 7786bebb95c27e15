#include "file/text/queue.h"

#define NEVER (UINT64_MAX - 1)

struct hole {
	uint64_t after; /* so many of the lane's events */
	uint32_t kind;
	uint64_t lost;
};

struct text_lane {
	uint64_t events;
	ARRAY(struct hole) holes;
	size_t next_hole;
	bool is_in_gap;
};

static struct text_lane *lane_of(struct queue *queue, uint64_t id)
{
	return map_obtain(&queue->lanes, id, sizeof(struct text_lane));
}

/* A hole begins at the lane's previous event, long before the line that reports it. */
static bool release_holes(struct queue *queue, uint64_t id, struct text_lane *lane, uint64_t ts)
{
	for (; lane->next_hole < lane->holes.count; lane->next_hole++) {
		const struct hole *hole = &lane->holes.items[lane->next_hole];
		struct record record = {.ts = ts, .lost = hole->lost, .kind = hole->kind};

		if (hole->after > lane->events)
			break;
		if (!array_add(&queue->ready, (struct queued){.lane = id, .record = record}))
			return false;
	}
	return true;
}

bool queue_begin_stretch(struct queue *queue)
{
	queue->stretches++;
	return queue->is_surveyed || array_add(&queue->earliest, NEVER);
}

static bool note_time(struct queue *queue, uint64_t ts)
{
	uint64_t *earliest = &queue->earliest.items[queue->stretches - 1];

	*earliest = MIN(*earliest, ts);
	return true;
}

bool queue_add(struct queue *queue, uint64_t id, uint64_t ts, uint32_t kind, size_t offset)
{
	struct text_lane *lane = lane_of(queue, id);

	if (!lane || queue->payloads.failed)
		return false;
	queue->events++;
	queue->latest = MAX(queue->latest, ts);
	if (!lane->events++)
		queue->last_started = id;
	if (!queue->is_surveyed)
		return note_time(queue, ts);
	if (lane->is_in_gap && !array_add(&queue->unbroken, id))
		return false;
	lane->is_in_gap = false;
	struct record record = {.ts = ts, .size = queue->payloads.size - offset, .kind = kind};

	return array_add(&queue->ready,
			 (struct queued){.lane = id, .offset = offset, .record = record}) &&
	       release_holes(queue, id, lane, ts);
}

bool queue_add_hole(struct queue *queue, uint64_t id, uint32_t kind, uint64_t lost)
{
	if (queue->is_surveyed)
		return true;
	struct text_lane *lane = lane_of(queue, id);

	return lane && array_add(&lane->holes, (struct hole){lane->events, kind, lost});
}

bool queue_add_gap(struct queue *queue)
{
	struct record loss = {.ts = queue->latest, .kind = RECORD_DAMAGE};

	if (!queue->is_surveyed)
		return note_time(queue, loss.ts);
	array_each (id, &queue->unbroken) {
		lane_of(queue, *id)->is_in_gap = true;
		if (!array_add(&queue->ready, (struct queued){.lane = *id, .record = loss}))
			return false;
	}
	queue->unbroken.count = 0;
	return true;
}

bool queue_add_first_holes(struct queue *queue)
{
	map_each (slot, &queue->lanes) {
		struct text_lane *lane = slot->value;

		if (lane->holes.count && !lane->holes.items[0].after)
			continue;
		if (!array_push(&lane->holes))
			return false;
		memmove(lane->holes.items + 1, lane->holes.items,
			(lane->holes.count - 1) * sizeof(struct hole));
		lane->holes.items[0] = (struct hole){.kind = RECORD_LOSS};
	}
	return true;
}

bool queue_restart(struct queue *queue)
{
	uint64_t *earliest = queue->earliest.items;

	for (size_t i = queue->earliest.count; i > 1; i--)
		earliest[i - 2] = MIN(earliest[i - 2], earliest[i - 1]);
	queue->is_surveyed = true;
	queue->events = queue->latest = queue->stretches = queue->unbroken.count = 0;
	queue->taken = queue->ready.count = queue->payloads.size = 0;
	map_each (slot, &queue->lanes) {
		struct text_lane *lane = slot->value;

		lane->events = lane->next_hole = 0;
		lane->is_in_gap = false;
		if (!array_add(&queue->unbroken, slot->key) ||
		    !release_holes(queue, slot->key, lane, 0))
			return false;
	}
	return true;
}

static void look_ahead(struct queue *queue)
{
	size_t next = queue->stretches;
	uint64_t earliest = next < queue->earliest.count ? queue->earliest.items[next] : NEVER;

	for (size_t i = queue->ready.count; i--;) {
		queue->ready.items[i].earliest_after = earliest;
		earliest = MIN(earliest, queue->ready.items[i].record.ts);
	}
}

bool queue_take(struct queue *queue, struct batch *batch, uint64_t *horizon)
{
	uint64_t lane = queue->ready.items[queue->taken].lane;

	if (!queue->taken)
		look_ahead(queue);
	batch->buffer = lane >> 32;
	batch->cpu = (uint32_t)lane;
	while (!queue_is_empty(queue) && queue->ready.items[queue->taken].lane == lane) {
		struct queued *next = &queue->ready.items[queue->taken++];

		if (record_is_event(&next->record))
			next->record.data = queue->payloads.data + next->offset;
		if (!batch_add_copy(batch, &next->record))
			return false;
		/* One past it, so that a tie goes to the earlier line and not to the lower CPU. */
		*horizon = next->earliest_after + 1;
	}
	if (queue_is_empty(queue))
		queue->taken = queue->ready.count = queue->payloads.size = 0;
	return true;
}

void queue_free(struct queue *queue)
{
	map_each (slot, &queue->lanes)
		array_free(&((struct text_lane *)slot->value)->holes);
	map_free_values(&queue->lanes);
	array_free(&queue->unbroken);
	array_free(&queue->earliest);
	array_free(&queue->ready);
	buffer_free(&queue->payloads);
}
