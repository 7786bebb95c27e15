#include "result/table.h"

#include "base/util.h"

struct ordering {
	size_t column;
	enum ktr_type type;
	bool by_rank;
	int count_column;
};

bool column_is_named(const struct ktr_column *column, const char *name)
{
	const char *rest = starts_with(column->name, name) ? column->name + strlen(name) : "?";

	return !*rest || !strcmp(rest, "_ns");
}

int table_find_column(const struct table *table, const char *name)
{
	array_each (column, &table->columns)
		if (column_is_named(column, name))
			return (int)(column - table->columns.items);
	return -1;
}

static int compare_cells(const struct cell *a, const struct cell *b, enum ktr_type type)
{
	if (a->is_null || b->is_null)
		return COMPARE(a->is_null, b->is_null);
	switch (type) {
	case KTR_TEXT:
		return strcmp(a->text, b->text);
	case KTR_STACK:
		return COMPARE(b->frame_count, a->frame_count);
	case KTR_REAL:
	case KTR_PERCENT:
		return COMPARE(b->real, a->real);
	case KTR_INTEGER:
	case KTR_TIME:
		return COMPARE((int64_t)a->number, (int64_t)b->number);
	default:
		return COMPARE(b->number, a->number);
	}
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct table_row *a = left, *b = right;
	const struct ordering *ordering = context;

	if (ordering->by_rank && a->rank != b->rank)
		return COMPARE(a->rank, b->rank);
	int order = compare_cells(&a->cells[ordering->column], &b->cells[ordering->column],
				  ordering->type);

	/* Functions that were only counted have no total. */
	if (!order && ordering->count_column >= 0)
		order = compare_cells(&a->cells[ordering->count_column],
				      &b->cells[ordering->count_column], KTR_COUNT);
	return order ? order : COMPARE(a->place, b->place);
}

void table_sort(struct table *table, size_t column, bool by_rank)
{
	struct ordering ordering = {column, table->columns.items[column].type, by_rank,
				    table_find_column(table, "count")};

	table->is_nested = false;
	table->sorted_by = column + 1;
	array_each (row, &table->rows)
		row->place = row - table->rows.items;
	if (table->rows.count)
		qsort_r(table->rows.items, table->rows.count, sizeof(struct table_row),
			compare_rows, &ordering);
}

static int earlier_first(const void *left, const void *right)
{
	const struct table_row *a = left, *b = right;

	return COMPARE(a->place, b->place);
}

/* Of equals a parent comes first, so no row is lifted without its parent. */
static int heavier_first(const void *left, const void *right)
{
	const struct table_row *a = left, *b = right;

	return a->weight != b->weight ? COMPARE(b->weight, a->weight) : earlier_first(a, b);
}

void table_lift_heaviest(struct table *table, size_t count)
{
	if (!count || count >= table->rows.count)
		return;
	array_each (row, &table->rows)
		row->place = row - table->rows.items;
	array_sort(&table->rows, heavier_first);
	qsort(table->rows.items, count, sizeof(struct table_row), earlier_first);
}

struct table *results_find_table(const struct results *results, const char *name)
{
	array_each (section, &results->sections)
		array_each (table, &section->tables)
			if (!strcmp((*table)->name, name))
				return *table;
	return NULL;
}
