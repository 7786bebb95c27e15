/*
 * Every function of a stack tree, with its callers and callees. Recursion is folded: the caller is
 * that of a function's outermost frame, and the callee that of its innermost.
 */
#pragma once

#include "result/stack_tree.h"

struct related_function {
	const struct ktr_function *function;
	const char *label;
	uint64_t self, total, count;
	uint32_t rank;      /* 0 for the largest total */
	uint32_t innermost; /* while the tree is walked: its depth there, or 0 */
};

struct relation {
	const struct related_function *of;
	const struct related_function *other; /* NULL for the caller of an outermost frame */
	uint64_t weight;
};

struct relation_list {
	struct relation **items; /* heaviest first */
	size_t count, capacity;
};

/* A function's callers add up to its total, and so do its callees and its self. */
struct relations {
	ARRAY(struct related_function *) functions; /* by rank */
	struct relation_list callers, callees;
};

/* The tree must not be inverted. */
struct relations relations_of(struct arena *arena, const struct stack_tree *tree);
