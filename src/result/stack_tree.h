/* Weighted call stacks as a tree: what flame graphs and callgrind files are drawn from. */
#pragma once

#include <ktr/profile.h>

#include "base/accruals.h"

struct stack_tree {
	struct ktr_weight weight;
	/* Its `total` is the whole weight. Walk it with ktr_node_next(): it may be very deep. */
	struct ktr_node root;
	uint32_t depth;            /* of the deepest node */
	ARRAY(const char *) notes; /* what was lost or left out */
	struct map *children;
	/* If asked for: when each node's own weight came about, owned by the numbers of tasks. */
	struct accruals dates;
	ARRAY(const struct ktr_node *) dated; /* by their `sum` */
};

/* The child with this label, made if need be. Equal labels must have equal addresses. */
struct ktr_node *stack_tree_child(struct arena *arena, struct stack_tree *tree,
				  struct ktr_node *parent, const struct ktr_function *function,
				  const char *label);
/* Adds a sample that ends at this node. */
void stack_tree_charge(struct ktr_node *node, const struct ktr_sample *sample);
/* Puts each node's children in order, the heaviest first. */
void stack_tree_sort(struct arena *arena, struct stack_tree *tree);
