/* The distribution of any kind of span, or of a number that events carry. */
#include <ktr/plugin.h>
#include <stdlib.h>

#include "hist_values.h"

enum {
	OWN_NS
};

struct state {
	struct ktr_run *run;
	struct ktr_tally *rows;
	struct ktr_worst *worst;
	struct ktr_table *buckets;
	const struct ktr_row *drawn;
	size_t bucket_count;
	bool has_values;
};

static void on_span(void *context, const struct ktr_span *span)
{
	struct state *state = context;
	struct ktr_row *row = ktr_tally_span(state->rows, span->identity, NULL, span);

	row->data = (void *)span->name;
	row->sums[OWN_NS] += span->call ? span->call->own_ns : span->duration_ns;
	ktr_worst_offer(state->worst, span);
}

static void on_value(void *context, const struct ktr_value *value)
{
	struct state *state = context;

	hist_add_value(state->run, state->rows, value);
}

static void start(struct ktr_run *run, void *context)
{
	struct state *state = context;

	*state = (struct state){run, ktr_tally_merging(ktr_tally_new(run, NULL, true)),
				ktr_worst_new(run)};
	state->has_values = ktr_on_value(run, ktr_argument(run), on_value);
	if (!state->has_values)
		ktr_on_span(run, ktr_argument(run), on_span);
}

static void put_bucket(void *context, uint64_t from_ns, uint64_t to_ns, uint64_t count)
{
	struct state *state = context;

	ktr_put_text(state->buckets, state->drawn->data);
	ktr_put_group(state->buckets, state->drawn->group);
	ktr_put_number(state->buckets, from_ns);
	ktr_put_number(state->buckets, to_ns);
	ktr_put_number(state->buckets, count);
	state->bucket_count++;
}

static int by_total(const void *left, const void *right)
{
	uint64_t a = (*(const struct ktr_row *const *)left)->sums[OWN_NS];
	uint64_t b = (*(const struct ktr_row *const *)right)->sums[OWN_NS];

	return (a < b) - (a > b);
}

/* Text draws only the rows with the most time. */
static void make_buckets(struct state *state, size_t count)
{
	const struct ktr_column columns[] = {
		{"name", "NAME", KTR_TEXT, count > 1 ? KTR_ONCE : KTR_HIDDEN},
		{"", NULL, KTR_GROUP, KTR_ONCE},
		{"from_ns", "FROM", KTR_DURATION},
		{"to_ns", "BELOW", KTR_DURATION},
		{"count", "COUNT", KTR_BAR},
		{0},
	};
	const struct ktr_row **rows = ktr_alloc(state->run, count * sizeof(*rows));
	size_t drawn_buckets = 0;

	for (size_t i = 0; i < count; i++)
		rows[i] = ktr_tally_next(state->rows, i ? rows[i - 1] : NULL);
	qsort(rows, count, sizeof(*rows), by_total);
	state->buckets = ktr_table_new(state->run, "buckets", "Distribution", columns, state->rows);
	for (size_t i = 0; i < count; i++) {
		state->drawn = rows[i];
		ktr_stats_buckets(rows[i]->stats, put_bucket, state);
		if (i < DRAWN_ROWS)
			drawn_buckets = state->bucket_count;
	}
	ktr_table_fix_limit(state->buckets, drawn_buckets);
	if (count > DRAWN_ROWS)
		ktr_note(
			state->run,
			"The distribution is drawn for the %d rows with the most time. Name another "
			"in the span, or see all with --format csv --table buckets.",
			DRAWN_ROWS);
}

static void make_span_tables(struct ktr_run *run, struct state *state)
{
	static const struct ktr_column columns[] = {
		{"name", "NAME", KTR_TEXT},
		{"", NULL, KTR_GROUP},
		{"", "COUNT", KTR_STATS, KTR_SORTS},
		{"sum_ns", NULL, KTR_DURATION, KTR_HIDDEN},
		{"unpaired", "UNPAIRED", KTR_COUNT, KTR_UNLESS_ZERO | KTR_WIDE},
		{0},
	};
	struct ktr_table *table =
		ktr_table_new(run, "spans", ktr_format(run, "Spans of %s", ktr_argument(run)),
			      columns, state->rows);
	uint64_t unpaired = 0;
	size_t count = 0;

	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(state->rows, row)); count++) {
		ktr_put_text(table, row->data);
		ktr_put_group(table, row->group);
		ktr_put_stats_as(table, row->stats, ktr_stats_count(row->stats), row->sums[OWN_NS]);
		ktr_put_number(table, ktr_stats_total(row->stats));
		ktr_put_number(table, row->unpaired);
		unpaired += row->unpaired;
	}
	ktr_note_unpaired(run, unpaired, "span");
	make_buckets(state, count);
	ktr_worst_table(state->worst, "worst", "Longest", NULL);
}

static void finish(struct ktr_run *run, void *context)
{
	struct state *state = context;

	if (state->has_values)
		hist_make_value_tables(run, state->rows);
	else
		make_span_tables(run, state);
}

KTR_PLUGIN(.name = "hist", .summary = "percentiles, a histogram and the worst cases of any span",
	   .argument = "SPAN", .record_with = "-e START -e END", .state_size = sizeof(struct state),
	   .start = start, .finish = finish,
	   .help = "a histogram of call[:FUNC], wakeup, runqueue, offcpu, syscall[:NAME], "
		   "lock[:NAME], io, irq[:NAME], mark[:NAME], file[:PATH], "
		   "connect[:ADDRESS], accept[:ADDRESS], timer, timerlat, work, work_delay, "
		   "timer_run, timer_late, idle, reclaim, compaction (each [:NAME]), "
		   "START..END[@FIELD[=FIELD]], or of the number EVENT.FIELD",
	   .in_summary = KTR_SUMMARY_END, .summary_value = "mark");
