/*
 * When amounts were added to sums, in bounded size. Each is kept as it is until there are too many.
 * Then those of one sum that lie within a grain become one, so that longer ones stay exact.
 */
#pragma once

#include "base/arena.h"

struct accrual {
	uint32_t sum; /* its number */
	uint32_t owner : 31;
	bool is_merged : 1; /* so it is not known how the amount is spread */
	uint64_t start, end, amount;
};

/* A zeroed one is empty. */
struct accruals {
	ARRAY(struct accrual) list;
	ARRAY(size_t) latest; /* by sum, a place in the list that may be out of date */
	uint64_t grain;
};

/* They may come in any order. Memory grows with the numbers of the sums. */
void accruals_add(struct arena *arena, struct accruals *accruals, struct accrual accrual);
/* Sorts by sum, owner and time, and merges until at most `most` are left, or one of each. */
void accruals_fit(struct accruals *accruals, size_t most);
