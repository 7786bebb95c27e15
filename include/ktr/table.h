/* What an analysis sums up with, and the tables that are its result. Include <ktr/plugin.h>. */
#pragma once

#include "span.h"

/* Count, total, minimum and maximum are exact, and percentiles within 1%. NULL is empty. */
struct ktr_stats;

/* Makes `*stats` if it is NULL. The value may be of any unit. `at_ns` is kept for the largest. */
void ktr_stats_add(struct ktr_run *run, struct ktr_stats **stats, uint64_t value, uint64_t at_ns);
uint64_t ktr_stats_count(const struct ktr_stats *stats);
uint64_t ktr_stats_total(const struct ktr_stats *stats);
uint64_t ktr_stats_max_at(const struct ktr_stats *stats);
/* 990 gives p99. */
uint64_t ktr_stats_percentile(const struct ktr_stats *stats, unsigned per_mille);
/* The value at a place in rising order, counted from 1. The first and the last are exact. */
uint64_t ktr_stats_at_rank(const struct ktr_stats *stats, uint64_t rank);
void ktr_stats_merge(struct ktr_run *run, struct ktr_stats **into, const struct ktr_stats *from);

/* Rows that are found by two keys of the analysis's own, and by whatever --by says. */
struct ktr_tally;
struct ktr_group;

#define KTR_SUMS 10

struct ktr_row {
	const void *key, *subkey;
	const struct ktr_group *group;
	struct ktr_stats *stats;
	uint64_t unpaired;
	uint64_t sums[KTR_SUMS];      /* the analysis's own; added up where rows are merged */
	void *data;                   /* the analysis's own too; a merge keeps the first row's */
	double squares;               /* added up like the sums; for ktr_table_variance() */
	struct ktr_stats *more_stats; /* the analysis's own, and merged like `stats` */
};

/* `by` is "pid", "tgid", "comm", "cpu" or NULL. With `obeys_by`, --by replaces it. */
struct ktr_tally *ktr_tally_new(struct ktr_run *run, const char *by, bool obeys_by);
/*
 * Promises to use a row only for the event during which it was asked for, until `finish`. By name
 * or by process, the rows of dead tasks are then merged as they come, and take no memory of their
 * own.
 */
struct ktr_tally *ktr_tally_merging(struct ktr_tally *tally);
/*
 * A merging one for very many rows, of which ktr_tally_row() gives just the keys, the group and
 * `sums[0]`: the rest must not be touched. Keys that are tasks are merged as their groups are.
 */
struct ktr_tally *ktr_tally_of_counts(struct ktr_run *run, const char *by, bool keys_are_tasks);
/* `task` and `label` may be NULL. */
struct ktr_row *ktr_tally_row(struct ktr_tally *tally, const void *key, const void *subkey,
			      const struct ktr_task *task, uint32_t cpu, const char *label);
/* Finds the span's row, and adds the span to its stats or to its unpaired ones. */
struct ktr_row *ktr_tally_span(struct ktr_tally *tally, const void *key, const void *subkey,
			       const struct ktr_span *span);
/* For `finish`: each row in turn, starting from NULL. Tasks group under their last names. */
const struct ktr_row *ktr_tally_next(struct ktr_tally *tally, const struct ktr_row *previous);
/* The same for the last time: each row is gone with the next call, and leaves its memory. */
const struct ktr_row *ktr_tally_drain(struct ktr_tally *tally, const struct ktr_row *previous);
/*
 * For `finish`: of the rows that have this key, the one whose `sums[sum]` is largest, or NULL.
 * `group`, from a tally that groups alike, narrows them to one group; it may be NULL.
 */
const struct ktr_row *ktr_tally_largest(struct ktr_tally *tally, const void *key,
					const struct ktr_group *group, size_t sum);

enum ktr_type {
	KTR_TEXT,
	KTR_COUNT,
	KTR_INTEGER,  /* signed, and shown without separators: a pid or a CPU */
	KTR_DURATION, /* its name ends in _ns */
	KTR_TIME,     /* so does this one's */
	KTR_BYTES,
	KTR_REAL,
	KTR_PERCENT,
	KTR_FLAG,
	KTR_STACK,
	KTR_BAR, /* a count, with a bar beside it in text */
	/* These stand for several columns. */
	KTR_STATS, /* count, total_ns, min_ns, p50_ns, p90_ns, p99_ns, p999_ns, max_ns */
	KTR_GROUP, /* pid and comm, tgid and comm, comm, cpu, a field, or none */
	/* As KTR_STATS, of counts and of bytes: count, total, min, p50, p90, p99, p999, max */
	KTR_COUNT_STATS,
	KTR_BYTE_STATS,
};

enum ktr_column_flags {
	KTR_SORTS = 1,        /* largest first; of KTR_STATS, by the total */
	KTR_WIDE = 2,         /* text leaves it out unless there is room */
	KTR_EXTRA_WIDE = 4,   /* the same, and before those */
	KTR_HIDDEN = 8,       /* text always leaves it out */
	KTR_UNLESS_ZERO = 16, /* text leaves it out if it is 0 in every row */
	KTR_ONCE = 32,   /* text shows it once for a run of rows, and scales bars within the run */
	KTR_SPARSE = 64, /* text leaves a zero or a null blank */
	/* `ktr diff` matches rows by their texts and stacks, but for those with one of these. */
	KTR_DETAIL = 128,    /* describes the row: its main caller, an address */
	KTR_QUALIFIES = 256, /* only tells rows of one name apart: an object, a source file */
};

struct ktr_column {
	const char *name;  /* in JSON and CSV */
	const char *title; /* in text; of KTR_STATS, the count's */
	enum ktr_type type;
	unsigned flags;
};

struct ktr_table;

/*
 * The first table is the main one. `columns` ends with a NULL name. `tally` is needed for a
 * KTR_GROUP column. Text leaves out a column that is null in every row.
 */
struct ktr_table *ktr_table_new(struct ktr_run *run, const char *name, const char *title,
				const struct ktr_column *columns, const struct ktr_tally *tally);
/* Text shows this many rows, 20 by default and with 0 all, unless --top is given. */
void ktr_table_limit(struct ktr_table *table, size_t rows);
/* The same, for a table that --top makes no sense for. */
void ktr_table_fix_limit(struct ktr_table *table, size_t rows);

/* The next three are about the row in which the latest cell was put. */

/* Sorts it after all that have a lower rank. The default is 0. */
void ktr_table_rank(struct ktr_table *table, uint32_t rank);
/*
 * How much chance alone moves its sorting column, by which `ktr diff` tells noise from change. For
 * a sum of samples, it is the sum of their squares.
 */
void ktr_table_variance(struct ktr_table *table, double variance);
/*
 * Makes the table a tree, whose rows are put in depth-first order. Text draws the branches in the
 * last column. Where rows are limited, the heaviest are kept.
 */
void ktr_table_nest(struct ktr_table *table, uint32_t depth, uint64_t weight);

/* Cells are put from left to right, and row after row. Text is copied; NULL gives null. */
void ktr_put_null(struct ktr_table *table);
void ktr_put_text(struct ktr_table *table, const char *text);
void ktr_put_number(struct ktr_table *table, uint64_t number);
void ktr_put_number_if(struct ktr_table *table, bool is_known, uint64_t number);
void ktr_put_real(struct ktr_table *table, double real); /* null unless it is finite */
void ktr_put_real_if(struct ktr_table *table, bool is_known, double real);
void ktr_put_stack(struct ktr_table *table, const struct ktr_stack *stack);
/* As text, "comm-pid". */
void ktr_put_task(struct ktr_table *table, const struct ktr_task *task);
void ktr_put_stats(struct ktr_table *table, const struct ktr_stats *stats);
/* The same, with another count and total: a total that counts recursion once, say. */
void ktr_put_stats_as(struct ktr_table *table, const struct ktr_stats *stats, uint64_t count,
		      uint64_t total_ns);
/* The task that a row's group is or stands for; NULL if it goes by something else. */
const struct ktr_task *ktr_group_task(const struct ktr_group *group);
void ktr_put_group(struct ktr_table *table, const struct ktr_group *group);

/* Calls back for each power of two from the lowest in use to the highest. */
void ktr_stats_buckets(const struct ktr_stats *stats,
		       void (*bucket)(void *context, uint64_t from_ns, uint64_t to_ns,
				      uint64_t count),
		       void *context);

/* The longest spans: ten, or as many as --top says. */
struct ktr_worst;

struct ktr_worst *ktr_worst_new(struct ktr_run *run);
/* If the span is among the longest so far, returns where to leave a text about it. Else NULL. */
const char **ktr_worst_offer(struct ktr_worst *worst, const struct ktr_span *span);
/* For waits for a CPU: the text of each is the three tasks that had the CPU longest meanwhile. */
struct ktr_worst *ktr_worst_with_rivals(struct ktr_worst *worst);
/* `detail` names the column of those texts, or is NULL. */
void ktr_worst_table(struct ktr_worst *worst, const char *name, const char *title,
		     const char *detail);
