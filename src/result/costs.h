/* Functions, their lines and their calls, each with a cost in several weights. */
#pragma once

#include <ktr/profile.h>

#include "base/arena.h"

#define MOST_WEIGHTS 5

/* A line's own cost, or that of its calls to one function. */
struct cost_site {
	uint32_t line;                      /* 0 if unknown */
	const struct cost_function *callee; /* NULL for the line's own */
	uint64_t calls;                     /* 0 unless they were traced */
	/* None for a function that is already on the stack: its outermost call has it all. */
	uint64_t costs[MOST_WEIGHTS];
};

/* A function, or the task above the outermost ones. Equal texts have equal addresses. */
struct cost_function {
	const char *label, *object, *file; /* the last two may be "" */
	uint32_t line;
	uint64_t calls; /* traced ones */
	ARRAY(struct cost_site *) sites;
};

struct costs {
	struct ktr_weight weights[MOST_WEIGHTS];
	uint64_t totals[MOST_WEIGHTS];
	size_t weight_count;
	uint64_t calls; /* of all functions */
	ARRAY(struct cost_function *) functions;
	ARRAY(const char *) notes;
};
