/* A comparison as an ordinary table, which any renderer takes. */
#pragma once

#include "result/diff/rows.h"

/* Every amount, old and new, in full. `top` limits the rows that show, unless it is 0. */
struct table *comparison_for_programs(struct arena *arena, const struct comparison *comparison,
				      size_t top);
/* The measure in full, and of the others only how they changed. */
struct table *comparison_for_people(struct arena *arena, const struct comparison *comparison,
				    size_t top, bool is_ticks);
/* The texts that name a row, joined: "step_compute". */
const char *name_of_pair(struct arena *arena, const struct comparison *comparison,
			 const struct row_pair *pair);
