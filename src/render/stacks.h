/* Stacks for other tools to read. */
#pragma once

#include "render/outlet.h"
#include "result/code_profile.h"
#include "result/costs.h"
#include "result/stack_tree.h"

/* A line for each stack: "task;outer;inner WEIGHT". Returns how many. */
uint64_t render_folded(struct outlet *outlet, const struct stack_tree *tree);
/* Valgrind's format. `command` may be NULL. */
void render_callgrind(struct outlet *outlet, const struct costs *costs, const char *command);

struct pprof_heading {
	const char *command;           /* or NULL */
	uint64_t date_ns, duration_ns; /* 0 if unknown */
};

void render_pprof(struct outlet *outlet, const struct code_profile *profile,
		  const struct pprof_heading *heading);
