/*
 * Any number of traces as one set of tables, for SQL and for Parquet. A table is a list of columns
 * and a way to make its rows; dataset/scan.h reads them.
 */
#pragma once

#include "dataset/notes.h"
#include "engine/analysis.h"
#include "result/columns.h"

/* What a condition on a column lets a scan skip. */
enum lookup {
	LOOKUP_NONE,
	LOOKUP_TIME,
	LOOKUP_CPU,
	LOOKUP_FILE,
	LOOKUP_EVENT, /* "system:event" */
	LOOKUP_KIND,  /* of a span, or an event's name alone */
	LOOKUPS,
};

enum data_column_flags {
	COLUMN_HIDDEN = 1,  /* SELECT * leaves it out */
	COLUMN_DERIVED = 2, /* so does an export: it only repeats other columns */
};

/* Names of tables and columns hold only letters, digits and underscores. */
struct data_column {
	const char *name;
	enum column_type type;
	unsigned flags;
	enum lookup lookup;
	int content;        /* for the table's maker */
	const char *origin; /* its name in an event's format or a view's table; interned */
};

/* Every table starts with these. */
enum {
	FILE_COLUMN,
	HOST_COLUMN,
	KERNEL_COLUMN,
	WALL_TIME_COLUMN,
	COMMON_COLUMNS
};

enum table_origin {
	OF_KTR, /* it is there whatever the traces hold */
	OF_EVENT,
	OF_VIEW,
};

struct data_table {
	const char *name, *summary;
	enum table_origin origin;
	const struct row_maker *maker;
	ARRAY(struct data_column) columns;
	size_t time_column; /* that wall_time goes by; 0 for the start of the trace */
	bool is_long;       /* it grows with the number of events */
	bool has_rows;      /* of an event or a view */

	struct map *column_names;
	ARRAY(ARRAY(struct kept_row)) kept; /* by trace, if its rows are kept in memory */
	ARRAY(struct kept_note) notes;      /* of those */
};

struct trace {
	const char *path;
	size_t number;
	const char *host, *kernel; /* or NULL */
	uint64_t start;
	bool has_date;
	uint64_t date_offset; /* from its clock to nanoseconds since 1970 */
	bool is_ticks;
	bool is_incomplete; /* events were lost or missed while recording */
	struct strings faults, remarks;

	int fd;                 /* of a copy that is read in place of `path`, or -1 */
	struct buffer kallsyms; /* which the copy of a perf.data lacks */
	char kind[sizeof((struct source){0}.kind)]; /* of the original */
	bool *suits_view;                           /* for each of the dataset's */
};

struct dataset_view {
	struct view view;
	bool has_run;
};

/* It must not move. */
struct dataset {
	/* Set by the caller, the rest being zero. */
	const struct selection *selection;
	struct analysis_options options;
	const struct registry *registry;
	const struct strings *runs;  /* views that take a value, each "NAME=VALUE" */
	const struct strings *spans; /* to explain in `causes`; pairs are also added to `spans` */
	/* Each time that a trace is opened. */
	int (*prepare)(void *context, struct source *source, struct error *err);
	/* Often, while one is read. False gives up. */
	bool (*before_read)(void *context, const struct source *source);
	void *context;

	ARRAY(struct trace) traces;
	ARRAY(struct data_table *) tables; /* so far: those of a view come when it has run */
	/* About the rows that have been read. The caller may empty them. */
	struct notes notes, warnings;

	struct arena arena;
	struct map *by_name, *by_origin;
	ARRAY(struct dataset_view) views;
	struct source *idle; /* the latest that was read, which is kept open */
	struct trace *idle_trace;
};

/* Reads what each file says of itself. The dataset is to be freed even if this fails. */
int dataset_open(struct dataset *dataset, char *const *paths, size_t count, struct error *err);
/* Whatever its case. Runs views until one makes it. If none does, that is a usage error. */
const struct data_table *dataset_find(struct dataset *dataset, const char *name, struct error *err);
/* Runs every view that suits a trace, so that `tables` is complete. */
int dataset_run_views(struct dataset *dataset, struct error *err);
/* Adds a note if no row of any trace could have this text in that column. */
void dataset_doubt(struct dataset *dataset, const struct data_table *table, size_t column,
		   const char *text);
void dataset_free(struct dataset *dataset);

/* An open trace that nothing else reads. Its `foreseen` is filled in, whatever its format. */
struct source *dataset_borrow(struct dataset *dataset, struct trace *trace, struct error *err);
/* Also keeps what reading has found wrong with it. Takes NULL. */
void dataset_give_back(struct dataset *dataset, struct trace *trace, struct source *source);
/* The trace as if it had been read to its end. That is not to be read, and lasts until a scan. */
int dataset_look_at(struct dataset *dataset, struct trace *trace, struct source *counted,
		    struct error *err);
