/*
 * Keeps other tasks from paying for a stack at an event that is bound to a CPU. It passes the
 * chosen threads, and the ids that the kernel will give out next, since any of those may go to a
 * child of theirs. The recorder drops what passes and is not chosen. Ids are ftrace's.
 */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "base/units.h"

struct pid_range {
	uint32_t first, last;
};

/* Start one with `pid_max` and `newest`, and make it. */
struct pid_filter {
	uint32_t pid_max;
	uint32_t newest; /* the id that was given out last */
	uint32_t newest_when_made;
	ARRAY(struct pid_range) ranges;
	struct ids excluded; /* busy strangers within the ranges */
	struct map noise;    /* a stranger to how often it has passed, in the pointer */
	uint64_t noise_count;
	bool is_stale; /* it may soon keep a chosen thread out */
};

/* Sorts `threads`. These are false when out of memory. */
bool pid_filter_make(struct pid_filter *filter, struct ids *threads);
bool pid_filter_note_stranger(struct pid_filter *filter, uint32_t id);
/* Of any task of the machine. */
void pid_filter_note_birth(struct pid_filter *filter, uint32_t id);
void pid_filter_note_exit(struct pid_filter *filter, uint32_t id);

bool pid_filter_passes(const struct pid_filter *filter, uint32_t id);
/* Whether enough strangers have passed for a new one to be worth its making. */
bool pid_filter_is_noisy(const struct pid_filter *filter);
/* As the kernel takes it. */
void pid_filter_print(const struct pid_filter *filter, const char *field, struct buffer *out);
void pid_filter_free(struct pid_filter *filter);
