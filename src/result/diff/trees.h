/* Two runs' stack trees as one. */
#pragma once

#include "result/diff/match.h"
#include "result/diff/noise.h"
#include "result/stack_tree.h"

struct node_change {
	struct change change; /* of its total */
	enum verdict verdict;
	uint64_t selves[SIDES];
};

struct tree_comparison {
	/* Each stack weighs as in the run where it weighs more, so what is gone has a width too. */
	struct stack_tree tree;
	struct map *changes; /* by node */
};

const struct tree_comparison *
compare_trees(struct arena *arena, const struct stack_tree *const trees[SIDES], double drift);
