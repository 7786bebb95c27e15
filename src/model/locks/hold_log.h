/*
 * Who let go of one lock, and when. Each wait is a stretch of this log, so a release costs the same
 * however many wait.
 */
#pragma once

#include "model/model.h"

/* A zeroed one is empty. */
struct hold_log {
	ARRAY(struct ktr_hold) holds;
	ARRAY(uint64_t) ends; /* of each */
	ARRAY(struct ktr_release) releases;
	uint64_t first_number; /* of holds.items[0] */
	ARRAY(struct hold_level) levels;
	struct hold_log *next_made, *next_spare;
};

void hold_log_add(struct arena *arena, struct hold_log *log, struct ktr_hold hold, uint64_t end);
/* Empties it, and keeps its memory. */
void hold_log_restart(struct hold_log *log, uint64_t first_number);
/* May forget the holds that were over by `ts`. */
void hold_log_trim(struct hold_log *log, uint64_t ts);
/* For two logs that proved to be of one lock. Holds that change get new numbers. */
void hold_log_merge(struct arena *arena, struct hold_log *into, const struct hold_log *from);

/* 0 if it is empty. */
uint64_t hold_log_end(const struct hold_log *log);
/* The index of the first hold that ended after `ts`, or the count. */
size_t hold_log_find(const struct hold_log *log, uint64_t ts);
/* From an index on, the longest hold by a task that is less urgent than `priority`, or NULL. */
const struct ktr_hold *hold_log_longest(const struct hold_log *log, size_t from, int32_t priority);
/* A hold's last `ns`. Of the time preempted, only what cannot have come before them stays. */
struct ktr_hold hold_cut_to(struct ktr_hold hold, uint64_t ns);
