/*
 * /proc gives a sleeping thread's stack pointer, and not its frame pointer. On x86-64, a function's
 * first instructions say how far apart the two are at least.
 */
#pragma once

#include <sys/types.h>

#include "symbols/unwind/mappings.h"
#include "symbols/unwind/rule.h"

struct frame_guess {
	struct thread_state state;
	const struct mappings *mappings;
	uint64_t next;
	unsigned left;
};

/* For the function that `state` is in. False if its start is not found. */
bool frame_pointer_guess(const struct machine *machine, pid_t thread,
			 const struct mappings *mappings, const struct thread_state *state,
			 struct frame_guess *guess);
/* The few likeliest values, best first. */
bool frame_pointer_next(struct frame_guess *guess, uint64_t *value);
