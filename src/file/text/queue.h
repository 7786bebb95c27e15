/*
 * Records on their way from lines to batches. They leave in the order of the lines, which says more
 * than timestamps of a microsecond do. The first pass tells the queue what lies ahead.
 */
#pragma once

#include "file/meta.h"

struct queued {
	uint64_t lane;
	uint64_t earliest_after; /* the least time of all later events */
	size_t offset;           /* of its payload */
	struct record record;
};

/* A zeroed one is ready for the first pass. */
struct queue {
	bool is_surveyed;
	struct map lanes;
	uint64_t last_started;      /* the lane whose first event came last */
	uint64_t events;            /* so far in this pass */
	uint64_t latest;            /* of their times */
	ARRAY(uint64_t) unbroken;   /* the lanes that have had an event since the last gap */
	size_t stretches;           /* begun in this pass */
	ARRAY(uint64_t) earliest;   /* for each stretch, the least time from there on */
	ARRAY(struct queued) ready; /* in the second pass */
	size_t taken;
	struct buffer payloads;
};

/*
 * Every pass adds records in the same stretches, and takes them between two. These functions are
 * false when out of memory.
 */
bool queue_begin_stretch(struct queue *queue);
/* A payload is what `payloads` gained since `offset`. */
bool queue_add(struct queue *queue, uint64_t lane, uint64_t ts, uint32_t kind, size_t offset);
/* RECORD_LOSS or RECORD_DAMAGE, after the lane's latest event. Only the first pass's count. */
bool queue_add_hole(struct queue *queue, uint64_t lane, uint32_t kind, uint64_t lost);
/* RECORD_DAMAGE in every lane, from now on. Every pass adds it. */
bool queue_add_gap(struct queue *queue);
/* Puts a loss of unknown size before the first event of every lane. */
bool queue_add_first_holes(struct queue *queue);
/* Begins a pass after the first. */
bool queue_restart(struct queue *queue);

static inline bool queue_is_empty(const struct queue *queue)
{
	return queue->taken == queue->ready.count;
}

/* Moves the next records of one lane to the batch. False when out of memory. */
bool queue_take(struct queue *queue, struct batch *batch, uint64_t *horizon);
void queue_free(struct queue *queue);
