/* Typed tables: what analyses make, and every renderer takes. Their memory is an arena's. */
#pragma once

#include <ktr/table.h>

#include "base/arena.h"

/* A column flag beyond those of plugins: its texts are figures, and so lie to the right. */
#define TABLE_FIGURE (1U << 31)

/* Packed, since a table may have millions. */
struct __attribute__((packed)) cell {
	bool is_null;
	uint16_t frame_count;
	union {
		uint64_t number;
		double real;
		const char *text;
		const char *const *frames; /* outermost first */
	};
};

struct table_row {
	struct cell *cells;
	const struct ktr_stats *stats; /* behind its percentiles, for a comparison; or NULL */
	union {
		uint64_t weight;  /* in a nested table */
		const char *span; /* its kind, if the table `lists_spans` */
	};
	float variance; /* of its sorting column, if the table `has_variances` */
	uint32_t rank;
	uint32_t place;      /* before the latest sort */
	uint32_t depth : 31; /* in a nested table */
	bool is_faint : 1;   /* text dims it */
};

struct table {
	const char *name, *title;
	ARRAY(struct ktr_column) columns; /* none stands for several */
	ARRAY(struct table_row) rows;
	size_t sorted_by;     /* the column of the latest sort, counted from 1; or 0 */
	size_t rows_dropped;  /* after those, since nobody was to see them */
	size_t text_limit;    /* 0 for all */
	size_t limit;         /* for JSON and CSV; 0 for all */
	bool has_fixed_limit; /* --top does not change it */
	bool is_nested;       /* its rows are a tree in depth-first order */
	bool has_variances;
	bool lists_spans; /* each row is one */
	bool is_glance;   /* part of a summary: text keeps each row to a line */
};

/* What one analysis found. */
struct section {
	const char *name;
	ARRAY(struct table *) tables; /* the main one first */
	ARRAY(const char *) notes;
	const char *argument;              /* that it was given, or NULL */
	const char *title, *summary_title; /* in the HTML report; each may be NULL */
};

struct results {
	ARRAY(struct section) sections;
	ARRAY(const char *) warnings; /* of analyses, each after its name */
	bool is_ticks;                /* times and durations count ticks of the trace's clock */
};

/* Whether it has this name, with or without "_ns". */
bool column_is_named(const struct ktr_column *column, const char *name);
/* `name` may lack its "_ns". -1 if there is no such column. */
int table_find_column(const struct table *table, const char *name);
/* Amounts go largest first; texts, ids and times upwards. Ties go by the count. */
void table_sort(struct table *table, size_t column, bool by_rank);
/* Moves the `count` heaviest rows of a nested table to its start, where they are still a tree. */
void table_lift_heaviest(struct table *table, size_t count);
/* NULL if absent. */
struct table *results_find_table(const struct results *results, const char *name);

static inline size_t table_rows_within(const struct table *table, size_t limit)
{
	return limit && limit < table->rows.count ? limit : table->rows.count;
}
