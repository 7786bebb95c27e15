/* One table of two runs, row beside row. */
#pragma once

#include "result/diff/match.h"
#include "result/diff/noise.h"
#include "result/table.h"

/* All the rows of one run that are one thing, such as the threads of one name. */
struct merged_row {
	size_t count; /* 0 if the run has none */
	/* Amounts are summed up; texts are the first row's. Of a single row, these are its own. */
	struct cell *cells;
	struct ktr_stats *stats; /* may be NULL */
	double variance;
};

struct row_pair {
	struct merged_row sides[SIDES];
	const struct row_pair *parent; /* in a nested table */
	uint32_t depth, number;
	double share;
	uint64_t change_size; /* of the measure */
	enum verdict verdict;
};

struct comparison {
	/* Set by the caller. The tables have the same columns. Rows that are merged are changed. */
	const struct table *tables[SIDES];
	const char *measure_name; /* NULL for the table's own */
	double drift;

	size_t measure;             /* the column that is judged */
	size_t weight;              /* the one that gives a row's share */
	size_t sorting;             /* the one that rows have a variance for */
	struct column_facts *facts; /* by column */
	double quantum;             /* the variance for each unit of that */
	double wholes[SIDES];
	struct noise_rule rule;
	ARRAY(struct row_pair *) pairs; /* what stands first, and the largest change first */
};

/* Escapes with a usage error if the table or the measure cannot be compared. */
void compare_tables(struct arena *arena, struct comparison *comparison);
struct change change_in(const struct comparison *comparison, const struct row_pair *pair,
			size_t column);

static inline struct change change_of(const struct comparison *comparison,
				      const struct row_pair *pair)
{
	return change_in(comparison, pair, comparison->measure);
}

/* Beside the measure, a figure whose scatter is unknown is never more than unsure. */
enum verdict verdict_in(const struct comparison *comparison, const struct row_pair *pair,
			size_t column);
/* Whether the measure rose by more than this fraction: of the old whole, if it was 0. */
bool rose_over(const struct comparison *comparison, const struct row_pair *pair, double fraction);

/* Of the new run, if it has the row. */
static inline const struct cell *cells_of(const struct row_pair *pair)
{
	return pair->sides[pair->sides[NEW].count ? NEW : OLD].cells;
}

enum column_role {
	ROLE_NONE, /* a pid, a moment, or a figure that follows from others */
	ROLE_NAME,
	ROLE_QUALIFIER,
	ROLE_DETAIL,
	ROLE_AMOUNT,
};

enum column_role role_of(const struct ktr_column *column);
