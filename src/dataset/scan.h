/* Reads the rows of a dataset's tables, one at a time. Any number of scans may be under way. */
#pragma once

#include "dataset/dataset.h"

struct bounds {
	int64_t first, last;
};

/* Which rows and columns are needed. A scan may give other rows too. */
struct hints {
	struct bounds time, cpu;
	struct ids cpus;
	struct strings texts[LOOKUPS];
	unsigned restricted; /* a bit for each lookup that must be among those */
	uint64_t columns;    /* a bit for each; the last stands for all further ones */
};

#define NO_HINTS ((struct hints){{INT64_MIN, INT64_MAX}, {0, MAX_CPUS - 1}, .columns = UINT64_MAX})
#define MOST_CELLS 24

struct queued_row {
	const struct data_table *table;
	uint64_t key[3];
	size_t count;
	struct datum cells[MOST_CELLS]; /* after the common columns */
};

/* It must not move. */
struct scan {
	/* Set by the caller, the rest being zero. The tables have one maker, and share its work. */
	struct dataset *dataset;
	const struct data_table *const *tables;
	size_t table_count;
	struct hints hints; /* the scan frees them */

	const struct data_table *table; /* of the current row */

	struct trace *trace;
	size_t next_trace;
	size_t part; /* of the trace's rows: as a rule, one pass over it */
	bool is_in_part, was_interrupted;
	uint64_t row_key[3]; /* tells the row from the others of its part, whatever the hints */
	const struct datum *cells;
	size_t cell_count;

	struct source *source;
	struct stream stream;
	struct analysis analysis;
	void *state; /* the maker's, for one part */
	ARRAY(struct queued_row) queue;
	size_t taken;         /* from the queue */
	uint64_t serials[16]; /* of the tables that are OF_KTR, by their places */
	struct buffer scratch;

	/* Of the trace's parts so far. */
	struct map stacks_given;
	size_t earlier_cases;
};

/* Returns 1, or 0 at the end, or -1. */
int scan_next(struct scan *scan, struct error *err);
/* Of the current row. A text lasts until the next call. Sets `scratch.failed` for want of memory.
 */
struct datum scan_value(struct scan *scan, size_t column);
/* The same for the same row in every scan. */
int64_t scan_row_id(const struct scan *scan);
/* Takes a zeroed one too. */
void scan_close(struct scan *scan);
