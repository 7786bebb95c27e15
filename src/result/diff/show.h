/* A comparison as an ordinary table, which any renderer takes. */
#pragma once

#include "result/diff/rows.h"

/* Every amount, old and new, in full. */
struct table *comparison_for_programs(struct arena *arena, const struct comparison *comparison);
/* The measure in full, and of the others only how they changed. */
struct table *comparison_for_people(struct arena *arena, const struct comparison *comparison,
				    bool is_ticks);
/* The texts that name a row, joined: "step_compute". */
const char *name_of_pair(struct arena *arena, const struct comparison *comparison,
			 const struct row_pair *pair);
