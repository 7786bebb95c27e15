/* Stacks for other tools to read. */
#pragma once

#include "render/outlet.h"
#include "result/costs.h"
#include "result/stack_tree.h"

/* A line for each stack: "task;outer;inner WEIGHT". Returns how many. */
uint64_t render_folded(struct outlet *outlet, const struct stack_tree *tree);
/* Valgrind's format. `command` may be NULL. */
void render_callgrind(struct outlet *outlet, const struct costs *costs, const char *command);
