/* A flame graph: one SVG file that can be read without its script, and explored with it. */
#pragma once

#include "render/outlet.h"
#include "result/stack_tree.h"

struct flame {
	const struct stack_tree *tree; /* its total is not 0 */
	const char *subtitle;
	bool hangs;                /* the root is at the top */
	const struct map *changes; /* of a struct tree_comparison, or NULL */
};

/* Returns how many frames it drew. */
uint64_t render_flame(struct outlet *outlet, const struct flame *flame);
