/* What `ktr diff` has to say of two analyses that have run. */
#pragma once

#include "cli/views.h"
#include "result/diff/trees.h"

struct diff {
	/* Set by the caller, the rest being zero. */
	const struct view_settings *views;
	const char *paths[SIDES];
	bool is_for_people, has_limit;
	double drift, limit; /* fractions */

	struct results runs[SIDES];
	const struct stack_tree *pictures[SIDES];
	struct results results;
	const struct tree_comparison *trees; /* if the analyses made one each */
	ARRAY(const char *) complaints;      /* about the limit */
	bool has_tripped;
	struct arena arena;
};

/* After this, the analysis is needed no more, unless it made a tree to draw. */
int diff_take(struct diff *diff, enum side side, const struct analysis *analysis,
	      struct error *err);
int diff_make(struct diff *diff, struct error *err);
void diff_free(struct diff *diff);
