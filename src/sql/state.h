/* What the files of this layer share. */
#pragma once

#include <sqlite3.h>

#include "dataset/scan.h"
#include "sql/database.h"

#define MOST_TERMS 16

/* A condition that SQLite hands to a table. SQLite checks it again, so a table may ignore it. */
struct term {
	int column;
	unsigned char op;
	bool is_list;    /* of IN */
	bool is_literal; /* so it is the same each time that the plan runs */
};

/* One way to read one table in a statement. */
struct plan {
	const struct data_table *table;
	uint64_t columns; /* as in struct hints */
	struct term terms[MOST_TERMS];
	int term_count;
	uint64_t runs;

	sqlite3 *copy;        /* of its rows, once it runs again */
	sqlite3_stmt *lookup; /* in that */
	unsigned lookup_terms;
};

struct database {
	sqlite3 *connection;
	struct dataset *dataset;
	size_t declared;            /* so many of the dataset's tables */
	ARRAY(struct plan *) plans; /* of the current statement */
	ARRAY(const struct data_table *) used;
	/* Why the statement failed, where ktr knows better than SQLite. */
	bool has_failure;
	struct error failure;
	bool had_fraction; /* as a percentile */
};

static inline bool plan_uses_column(const struct plan *plan, size_t column)
{
	return plan->columns >> MIN(column, 63) & 1;
}

/* A connection to a nameless database, which a signal can interrupt. NULL when out of memory. */
sqlite3 *connect_to_scratch(struct database *database);

/* These return SQLite's result codes. */
int declare_table(struct database *database, const struct data_table *table);
int declare_percentiles(struct database *database);

/* As SQLite holds it: a date is a text, in `room`. */
struct typed_datum value_for_sqlite(struct scan *scan, size_t column, char room[32]);

/* Copies the rows of a scan that has yet to start. */
int copy_fill(struct database *database, struct plan *plan, struct scan *scan, struct error *err);
/* Makes the plan's `lookup` ready to step through the rows for these values of its terms. */
int copy_look_up(struct plan *plan, sqlite3_value **values, struct error *err);
/* Fills in why the last call on the copy failed. */
int copy_fail(const struct plan *plan, struct error *err);
void copy_free(struct plan *plan);
