/* A row's `stats` hold its values from 0 up, and `more_stats` the magnitudes of those below. */
#include "hist_values.h"

#include <stdlib.h>

#define POWERS 65

/* The sums of the upper and lower halves of the values, which cannot overflow as theirs can. */
enum {
	HIGH_SUM,
	LOW_SUM,
};

struct number {
	uint64_t magnitude;
	bool is_negative;
};

struct bucket {
	uint64_t from, to, count;
};

struct buckets {
	struct bucket items[POWERS];
	size_t count;
};

struct maker {
	struct ktr_run *run;
	struct ktr_tally *tally;
	const struct ktr_row **rows; /* those with the most values first */
	size_t count;
	enum ktr_type type; /* one that holds every value */
	struct ktr_table *table;
};

void hist_add_value(struct ktr_run *run, struct ktr_tally *rows, const struct ktr_value *value)
{
	const struct ktr_event *event = value->event;
	struct ktr_row *row = ktr_tally_row(rows, value->name, NULL, ktr_event_task(event),
					    ktr_event_cpu(event), value->label);
	uint64_t high = value->magnitude >> 32, low = (uint32_t)value->magnitude;

	ktr_stats_add(run, value->is_negative ? &row->more_stats : &row->stats, value->magnitude,
		      ktr_event_time(event));
	row->sums[HIGH_SUM] += value->is_negative ? -high : high;
	row->sums[LOW_SUM] += value->is_negative ? -low : low;
}

static uint64_t count_of(const struct ktr_row *row)
{
	return ktr_stats_count(row->stats) + ktr_stats_count(row->more_stats);
}

static struct number percentile(const struct ktr_row *row, unsigned percent)
{
	uint64_t negatives = ktr_stats_count(row->more_stats);
	uint64_t rank = percent ? (count_of(row) * percent + 99) / 100 : 1;

	if (rank <= negatives)
		return (struct number){ktr_stats_at_rank(row->more_stats, negatives + 1 - rank),
				       true};
	return (struct number){ktr_stats_at_rank(row->stats, rank - negatives)};
}

static double sum_of(const struct ktr_row *row)
{
	return (double)(int64_t)row->sums[HIGH_SUM] * 0x1p32 + (double)(int64_t)row->sums[LOW_SUM];
}

/* A null if its column cannot hold it. */
static void put_value(const struct maker *maker, struct number value)
{
	if (maker->type == KTR_REAL)
		ktr_put_real(maker->table, (value.is_negative ? -1 : 1) * (double)value.magnitude);
	else if (value.is_negative)
		ktr_put_number(maker->table,
			       value.magnitude >> 63 ? (uint64_t)INT64_MIN : -value.magnitude);
	else
		ktr_put_number_if(maker->table,
				  maker->type == KTR_COUNT || !(value.magnitude >> 63),
				  value.magnitude);
}

static void put_total(const struct maker *maker, const struct ktr_row *row)
{
	uint64_t total = (row->sums[HIGH_SUM] << 32) + row->sums[LOW_SUM];
	bool is_negative = (int64_t)total < 0;

	if (sum_of(row) > -0x1p63 && sum_of(row) < 0x1p63)
		put_value(maker, (struct number){is_negative ? -total : total, is_negative});
	else
		ktr_put_null(maker->table);
}

static void make_values(struct maker *maker)
{
	static const unsigned percents[] = {0, 50, 90, 99, 100};
	const struct ktr_column columns[] = {
		{"name", "NAME", KTR_TEXT},
		{"", NULL, KTR_GROUP},
		{"count", "COUNT", KTR_COUNT, KTR_SORTS},
		{"total", "TOTAL", maker->type, KTR_WIDE},
		{"mean", "MEAN", KTR_REAL, KTR_EXTRA_WIDE},
		{"min", "MIN", maker->type},
		{"p50", "P50", maker->type},
		{"p90", "P90", maker->type, KTR_WIDE},
		{"p99", "P99", maker->type},
		{"max", "MAX", maker->type},
		{0},
	};
	const char *title = ktr_format(maker->run, "Values of %s", ktr_argument(maker->run));

	maker->table = ktr_table_new(maker->run, "values", title, columns, maker->tally);
	for (size_t i = 0; i < maker->count; i++) {
		const struct ktr_row *row = maker->rows[i];

		ktr_put_text(maker->table, row->key);
		ktr_put_group(maker->table, row->group);
		ktr_put_number(maker->table, count_of(row));
		put_total(maker, row);
		ktr_put_real(maker->table, sum_of(row) / (double)count_of(row));
		for (size_t p = 0; p < sizeof(percents) / sizeof(*percents); p++)
			put_value(maker, percentile(row, percents[p]));
	}
}

static void gather(void *context, uint64_t from, uint64_t to, uint64_t count)
{
	struct buckets *buckets = context;

	buckets->items[buckets->count++] = (struct bucket){from, to, count};
}

static void put_bucket(const struct maker *maker, const struct ktr_row *row,
		       const struct bucket *bucket, bool is_negative)
{
	ktr_put_text(maker->table, row->key);
	ktr_put_group(maker->table, row->group);
	/* The magnitudes from 4 to below 8 are the values from -7 to below -3. */
	put_value(maker, (struct number){is_negative ? bucket->to - 1 : bucket->from, is_negative});
	if (is_negative || bucket->to != UINT64_MAX)
		put_value(maker, (struct number){is_negative ? bucket->from - 1 : bucket->to,
						 is_negative && bucket->from > 1});
	else
		ktr_put_null(maker->table);
	ktr_put_number(maker->table, bucket->count);
}

/* Returns how many. */
static size_t put_buckets(const struct maker *maker, const struct ktr_row *row)
{
	struct buckets below = {0}, above = {0};

	ktr_stats_buckets(row->more_stats, gather, &below);
	ktr_stats_buckets(row->stats, gather, &above);
	for (size_t i = below.count; i--;)
		put_bucket(maker, row, &below.items[i], true);
	for (size_t i = 0; i < above.count; i++)
		put_bucket(maker, row, &above.items[i], false);
	return below.count + above.count;
}

static void make_buckets(struct maker *maker)
{
	const struct ktr_column columns[] = {
		{"name", "NAME", KTR_TEXT, maker->count > 1 ? KTR_ONCE : KTR_HIDDEN},
		{"", NULL, KTR_GROUP, KTR_ONCE},
		{"from", "FROM", maker->type},
		{"to", "BELOW", maker->type},
		{"count", "COUNT", KTR_BAR},
		{0},
	};
	size_t drawn = 0;

	maker->table = ktr_table_new(maker->run, "buckets", "Distribution", columns, maker->tally);
	for (size_t i = 0; i < maker->count; i++) {
		size_t count = put_buckets(maker, maker->rows[i]);

		drawn += i < DRAWN_ROWS ? count : 0;
	}
	ktr_table_fix_limit(maker->table, drawn);
	if (maker->count > DRAWN_ROWS)
		ktr_note(maker->run,
			 "The distribution is drawn for the %d rows with the most values. See all "
			 "with --format csv --table buckets.",
			 DRAWN_ROWS);
}

static int by_count(const void *left, const void *right)
{
	uint64_t a = count_of(*(const struct ktr_row *const *)left);
	uint64_t b = count_of(*(const struct ktr_row *const *)right);

	return (a < b) - (a > b);
}

void hist_make_value_tables(struct ktr_run *run, struct ktr_tally *rows)
{
	struct maker maker = {run, rows};
	bool has_negative = false, has_huge = false;

	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(rows, row)); maker.count++) {
		has_negative |= row->more_stats != NULL;
		has_huge |= ktr_stats_at_rank(row->stats, UINT64_MAX) >> 63;
	}
	maker.type = !has_negative ? KTR_COUNT : has_huge ? KTR_REAL : KTR_INTEGER;
	maker.rows = ktr_alloc(run, maker.count * sizeof(*maker.rows));
	for (size_t i = 0; i < maker.count; i++)
		maker.rows[i] = ktr_tally_next(rows, i ? maker.rows[i - 1] : NULL);
	qsort(maker.rows, maker.count, sizeof(*maker.rows), by_count);
	make_values(&maker);
	make_buckets(&maker);
}
