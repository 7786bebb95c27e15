/* What `ktr diff` has to say of two analyses that have run. */
#pragma once

#include "cli/views.h"
#include "result/diff/trees.h"

struct diff {
	/* Set by the caller, the rest being zero. */
	const struct view_settings *views;
	const struct analysis *analyses[SIDES];
	const char *paths[SIDES];
	bool is_for_people, has_limit;
	double drift, limit; /* fractions */

	struct results results;
	const struct tree_comparison *trees; /* if the analyses made one each */
	ARRAY(const char *) complaints;      /* about the limit */
	bool has_tripped;
	struct arena arena;
};

int diff_make(struct diff *diff, struct error *err);
void diff_free(struct diff *diff);
