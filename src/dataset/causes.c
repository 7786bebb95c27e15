/* What `ktr why` finds, as three tables. Each span that is explained is a case. */
#include "dataset/maker.h"
#include "views/why/why.h"

/* A column's `content`: where its values are from. The default is why's table of the same rows. */
enum {
	OF_ROW,
	OF_CASE,
	CASE_ID,
	POSITION,
	IS_MAIN
};

static const char *const usual_spans[] = {WHY_USUAL_SPANS};

static const struct data_column cause_columns[] = {
	{"case_id", .content = CASE_ID},
	{"kind", COLUMN_TEXT, .content = OF_CASE},
	{"name", COLUMN_TEXT, .content = OF_CASE},
	{"start_ns", COLUMN_TIME, .content = OF_CASE},
	{"span_ns", .content = OF_CASE},
	{"position", .content = POSITION},
	{"depth"},
	{"main", COLUMN_FLAG, .content = IS_MAIN},
	{"cause", COLUMN_TEXT},
	{"detail", COLUMN_TEXT},
	{"duration_ns"},
	{"percent", COLUMN_REAL},
	{"count"},
	{"pid"},
	{"comm", COLUMN_TEXT},
	{"other_pid"},
	{"other_priority"},
	{"estimated", COLUMN_FLAG},
	{"peer", COLUMN_TEXT, COLUMN_HIDDEN},
	{"retransmits", COLUMN_INTEGER, COLUMN_HIDDEN},
	{"waker_stack", COLUMN_TEXT, COLUMN_HIDDEN},
	{"stack", COLUMN_TEXT, COLUMN_HIDDEN},
	{"text", COLUMN_TEXT},
	{0},
};

static const struct data_column case_columns[] = {
	{"case_id", .content = CASE_ID},
	{"kind", COLUMN_TEXT},
	{"name", COLUMN_TEXT},
	{"start_ns", COLUMN_TIME},
	{"span_ns"},
	{"cpu"},
	{"pid"},
	{"comm", COLUMN_TEXT},
	{"summary", COLUMN_TEXT},
	{0},
};

static const struct data_column contrast_columns[] = {
	{"kind", COLUMN_TEXT, .content = OF_CASE},
	{"name", COLUMN_TEXT, .content = OF_CASE},
	{"position", .content = POSITION},
	{"depth"},
	{"cause", COLUMN_TEXT},
	{"detail", COLUMN_TEXT},
	{"slow_ns"},
	{"typical_ns"},
	{"extra_ns"},
	{"stack", COLUMN_TEXT, COLUMN_HIDDEN},
	{"text", COLUMN_TEXT},
	{0},
};

_Static_assert(COUNT_OF(cause_columns) - 1 <= MOST_CELLS, "a row must fit in the queue");

struct explaining {
	struct scan *scan;
	struct why why;
	struct intern stacks;
	const struct table *cases;
};

static struct datum cell_named(struct explaining *explaining, const struct table *table, size_t row,
			       const char *name)
{
	struct buffer *scratch = &explaining->scan->scratch;
	int column = table_find_column(table, name);

	if (column < 0 || row >= table->rows.count)
		return (struct datum){0};
	enum ktr_type type = table->columns.items[column].type;
	struct datum value = datum_of_cell(&table->rows.items[row].cells[column], type, scratch);

	if (type != KTR_STACK || !value.is_known)
		return value;
	const char *kept = intern(&explaining->stacks, value.text);

	scratch->failed |= !kept;
	return datum_text(kept);
}

static int64_t number_named(struct explaining *explaining, const struct table *table, size_t row,
			    const char *name)
{
	struct datum value = cell_named(explaining, table, row, name);

	return value.is_known ? value.number : 0;
}

/* The longest of the rows from `first` on that have its case and its parent. */
static size_t longest_sibling(struct explaining *explaining, const struct table *table,
			      size_t first)
{
	int64_t depth = number_named(explaining, table, first, "depth");
	int64_t number = number_named(explaining, table, first, "case");
	size_t longest = first;

	for (size_t row = first;
	     row < table->rows.count && number_named(explaining, table, row, "case") == number &&
	     number_named(explaining, table, row, "depth") >= depth;
	     row++)
		if (number_named(explaining, table, row, "depth") == depth &&
		    number_named(explaining, table, row, "duration_ns") >
			    number_named(explaining, table, longest, "duration_ns"))
			longest = row;
	return longest;
}

/* Where a row stands. */
struct standing {
	size_t case_index, position;
	bool is_main;
};

static void put_row(struct explaining *explaining, enum own_table to, const struct table *table,
		    size_t row, struct standing standing)
{
	struct scan *scan = explaining->scan;
	const struct data_table *target = scan->dataset->tables.items[to];
	size_t count = target->columns.count - COMMON_COLUMNS;
	struct datum cells[MOST_CELLS];

	for (size_t i = 0; i < count; i++) {
		const struct data_column *column = &target->columns.items[COMMON_COLUMNS + i];

		if (column->content == OF_ROW)
			cells[i] = cell_named(explaining, table, row, column->name);
		else if (column->content == OF_CASE)
			cells[i] = cell_named(explaining, explaining->cases, standing.case_index,
					      column->name);
		else if (column->content == CASE_ID)
			cells[i] = datum_number(scan->earlier_cases + standing.case_index + 1);
		else
			cells[i] = datum_number(column->content == POSITION ? standing.position
									    : standing.is_main);
	}
	scan_push(scan, to, cells, count);
}

/* The main cause is the longest at the top, and then the longest below each main one. */
static void put_causes(struct explaining *explaining, const struct table *table)
{
	struct standing standing = {SIZE_MAX};
	size_t main_row = 0;

	for (size_t row = 0; row < table->rows.count; row++) {
		size_t case_index = number_named(explaining, table, row, "case") - 1;

		if (case_index != standing.case_index)
			standing = (struct standing){case_index};
		if (!standing.position ||
		    (standing.is_main && number_named(explaining, table, row, "depth") >
						 number_named(explaining, table, row - 1, "depth")))
			main_row = longest_sibling(explaining, table, row);
		standing.position++;
		standing.is_main = row == main_row;
		put_row(explaining, TABLE_CAUSES, table, row, standing);
	}
}

static void put_answer(struct explaining *explaining)
{
	const struct results *results = &explaining->why.analysis.results;
	const struct table *causes = results_find_table(results, "causes");
	const struct table *contrast = results_find_table(results, "contrast");
	const struct table *cases = explaining->cases = results_find_table(results, "span");

	if (!cases || !causes)
		return;
	put_causes(explaining, causes);
	for (size_t row = 0; row < cases->rows.count; row++)
		put_row(explaining, TABLE_CASES, cases, row, (struct standing){row});
	for (size_t row = 0; contrast && row < contrast->rows.count; row++)
		put_row(explaining, TABLE_CONTRAST, contrast, row, (struct standing){0, row + 1});
	explaining->scan->earlier_cases += cases->rows.count;
	scan_note_results(explaining->scan, results);
}

/* Sets the span of the scan's part, which for an incident is NULL. False past the last. */
static bool choose_span(const struct scan *scan, const char **span)
{
	const struct strings *asked = scan->dataset->spans;

	if (asked->count)
		*span = scan->part < asked->count ? asked->items[scan->part] : NULL;
	else if (meta_get(&scan->source->meta, META_INCIDENT_SPAN))
		return !scan->part;
	else
		*span = scan->part < COUNT_OF(usual_spans) ? usual_spans[scan->part] : NULL;
	return *span;
}

/* Whether the first pass refused a trace without the events, or read it and found no such span. */
static bool found_nothing(const struct why *why, const struct error *err)
{
	const struct analysis *survey = &why->survey;

	return survey->model.stream && !why->analysis.stream && !err->is_usage &&
	       (!survey->runs.count || survey->model.has_ended) &&
	       strcmp(err->message, "out of memory") != 0;
}

static enum part_status start(struct scan *scan, struct error *err)
{
	const struct dataset *dataset = scan->dataset;
	const char *span = NULL;

	if (scan_borrow(scan, err))
		return PART_FAILED;
	if (!choose_span(scan, &span))
		return NO_MORE_PARTS;
	struct explaining *explaining = scan->state = calloc(1, sizeof(*explaining));

	if (!explaining)
		return fail_memory(err);
	explaining->scan = scan;
	explaining->why = (struct why){
		{span, dataset->selection, .count = span ? dataset->options.top : 1,
		 .min_ns = dataset->options.model.min_ns, .stacks = dataset->options.stacks,
		 .omits_contrast = !scan_wants(scan, TABLE_CONTRAST),
		 .registry = dataset->registry},
		scan_before_read,
		scan};
	if (!why_answer(&explaining->why, scan->source, err)) {
		put_answer(explaining);
		return PART_STARTED;
	}
	if (!found_nothing(&explaining->why, err))
		return PART_FAILED;
	if (!span || dataset->spans->count)
		scan_note(scan,
			  TEXT("No causes: %.*s.", (int)strcspn(err->message, "\n"), err->message),
			  false);
	return PART_IS_EMPTY;
}

static int next(struct scan *scan, struct error *err)
{
	return scan_pop(scan);
}

static void free_explaining(void *state)
{
	struct explaining *explaining = state;

	why_free(&explaining->why);
	intern_free(&explaining->stacks);
	free(explaining);
}

void causes_add_tables(struct dataset *dataset)
{
	static const struct row_maker maker = {start, next, NULL, free_explaining};

	schema_add_own_table(dataset, "causes", "where the time of each case went", &maker,
			     cause_columns);
	schema_add_own_table(dataset, "cases",
			     "the incident, or the longest spans, that why explains", &maker,
			     case_columns);
	schema_add_own_table(dataset, "contrast", "the slowest of such spans against typical ones",
			     &maker, contrast_columns);
}
