/* What the files that make rows share. */
#pragma once

#include "dataset/scan.h"

/* The tables that are OF_KTR, in the order in which a dataset has them. */
enum own_table {
	TABLE_EVENTS,
	TABLE_SPANS,
	TABLE_UNPAIRED,
	TABLE_INTERVALS,
	TABLE_SAMPLES,
	TABLE_STACKS,
	TABLE_TASKS,
	TABLE_LOSSES,
	TABLE_CAUSES,
	TABLE_CASES,
	TABLE_CONTRAST,
	TABLE_TRACES,
	OWN_TABLES,
};

enum part_status {
	PART_FAILED = -1,
	NO_MORE_PARTS,
	PART_IS_EMPTY,
	PART_STARTED,
};

struct row_maker {
	/* Begins the scan's `part` of its `trace`. */
	enum part_status (*start)(struct scan *scan, struct error *err);
	/* Sets the scan's `table`, `row_key` and `cells`. Returns 1, or 0 at the part's end, or -1.
	 */
	int (*next)(struct scan *scan, struct error *err);
	/* These may be NULL. The first stands in for `cells`. */
	struct datum (*value)(struct scan *scan, size_t column);
	void (*free_state)(void *state);
};

_Static_assert(OWN_TABLES <= COUNT_OF((struct scan){0}.serials), "each needs a serial number");

struct kept_row {
	const struct datum *cells; /* after the common columns */
	size_t count;              /* later columns came with later traces, and are null */
};

struct kept_note {
	size_t trace;
	const char *text;
	bool is_warning;
};

/* schema.c. These leave through the dataset's arena. */

/* Its name is the first of these that is free, made into an identifier. */
struct data_table *schema_add_table(struct dataset *dataset, const char *name,
				    const char *other_name, struct data_table table);
/* `columns` ends with a NULL name. */
struct data_table *schema_add_own_table(struct dataset *dataset, const char *name,
					const char *summary, const struct row_maker *maker,
					const struct data_column *columns);
/* If its name is taken, it gets the prefix. */
void schema_add_column(struct dataset *dataset, struct data_table *table, struct data_column column,
		       const char *prefix);
struct data_table *schema_find(const struct dataset *dataset, const char *name);

/* Each adds the tables of one file. */
void events_add_table(struct dataset *dataset);
void model_add_tables(struct dataset *dataset);
void causes_add_tables(struct dataset *dataset);
void traces_add_table(struct dataset *dataset);

/* Each takes note of a trace, as the dataset is opened. */
void events_note_trace(struct dataset *dataset, struct map *fields, const struct source *source);
void traces_note_trace(struct dataset *dataset, struct trace *trace, const struct source *source);
void views_note_trace(struct dataset *dataset, struct trace *trace, struct source *source);
/* Before the first trace, and after the last. */
void views_enlist(struct dataset *dataset);
void events_settle_columns(struct dataset *dataset, const struct map *fields);

/* Of the tables whose rows are kept in memory. */
extern const struct row_maker kept_rows;
/* Returns its cells, for all columns that the table has so far. */
struct datum *keep_row(struct dataset *dataset, struct data_table *table,
		       const struct trace *trace);

/* scan.c */

/* Borrows the trace, unless that is done. */
int scan_borrow(struct scan *scan, struct error *err);
/* Opens `stream` at the trace's start. */
int scan_open_stream(struct scan *scan, struct error *err);
/* For a merge's before_read. */
bool scan_before_read(void *scan);
/* Fails if that gave up, so that what was read is only a part. */
int scan_check_whole(const struct scan *scan, struct error *err);
/* Lets the source skip what the hints rule out, and other kinds of event than these, by id. */
int scan_narrow(struct scan *scan, const bool *kinds, struct error *err);
/* Whether the hints and the selection have a use for it. If so, sets the key for its row. */
bool scan_takes_event(struct scan *scan, const struct item *item, struct map *repeats,
		      uint64_t key[3]);

bool scan_allows(const struct scan *scan, enum lookup lookup, const char *text);
bool scan_wants(const struct scan *scan, enum own_table table);

/* Does nothing if the table is not wanted. NULL then, and when out of memory. */
struct queued_row *scan_push(struct scan *scan, enum own_table table, const struct datum *cells,
			     size_t count);
#define SCAN_PUSH(scan, table, ...)                                 \
	scan_push(scan, table, (const struct datum[]){__VA_ARGS__}, \
		  sizeof((const struct datum[]){__VA_ARGS__}) / sizeof(struct datum))
/* Makes the oldest of those the current row. False if there is none. */
bool scan_pop(struct scan *scan);

void scan_note(struct scan *scan, const char *text, bool is_warning);
void scan_note_results(struct scan *scan, const struct results *results);

/* Adds an inner frame to a stack as flame graph tools write it. */
void fold_frame(struct buffer *folded, const char *name);
/* A text is borrowed from the cell, or for a stack from `scratch`. */
struct datum datum_of_cell(const struct cell *cell, enum ktr_type type, struct buffer *scratch);
