/* A dataset's table as one of SQLite's virtual tables. */
#include <math.h>
#include <time.h>

#include "sql/state.h"

/* For the planner, which has to compare ways to read tables whose sizes are not known. */
#define NOMINAL_ROWS 1e6

struct virtual_table {
	sqlite3_vtab base;
	struct database *database;
	const struct data_table *table;
};

struct cursor {
	sqlite3_vtab_cursor base;
	struct database *database;
	struct plan *plan;
	struct scan scan; /* unless the plan has a copy */
	bool has_ended;
};

static int connect_table(sqlite3 *connection, void *model, int count, const char *const *words,
			 sqlite3_vtab **made, char **message)
{
	/* A result's column that is simply one of these is shown by this word. */
	static const char *const types[] = {
		[COLUMN_INTEGER] = "INT",   [COLUMN_UNSIGNED] = "UNSIGNED INT",
		[COLUMN_TIME] = "TIME INT", [COLUMN_FLAG] = "INT",
		[COLUMN_DATE] = "TEXT",     [COLUMN_REAL] = "REAL",
		[COLUMN_TEXT] = "TEXT",
	};
	AUTO(free) struct virtual_table *table = malloc(sizeof(*table));
	CLEANUP(buffer_free) struct buffer text = {0};

	if (!table)
		return SQLITE_NOMEM;
	*table = *(const struct virtual_table *)model;
	array_each (column, &table->table->columns)
		buffer_printf(&text, "%s\"%s\" %s%s", text.size ? ", " : "CREATE TABLE x(",
			      column->name, types[column->type],
			      column->flags & COLUMN_HIDDEN ? " HIDDEN" : "");
	buffer_add_char(&text, ')');
	if (text.failed || !array_add(&table->database->used, table->table))
		return SQLITE_NOMEM;
	int result = sqlite3_declare_vtab(connection, buffer_text(&text));

	if (!result)
		*made = &take(table)->base;
	return result;
}

static int disconnect_table(sqlite3_vtab *table)
{
	free(table);
	return SQLITE_OK;
}

static bool is_comparison(unsigned char op)
{
	return op == SQLITE_INDEX_CONSTRAINT_EQ || op == SQLITE_INDEX_CONSTRAINT_GT ||
	       op == SQLITE_INDEX_CONSTRAINT_GE || op == SQLITE_INDEX_CONSTRAINT_LT ||
	       op == SQLITE_INDEX_CONSTRAINT_LE;
}

static void consider_term(struct plan *plan, sqlite3_index_info *info, int index)
{
	const struct sqlite3_index_constraint *constraint = &info->aConstraint[index];
	sqlite3_value *literal;

	if (!constraint->usable || constraint->iColumn < 0 || !is_comparison(constraint->op) ||
	    strcasecmp(sqlite3_vtab_collation(info, index), "BINARY") != 0)
		return;
	bool is_list = sqlite3_vtab_in(info, index, -1);

	if (is_list && !plan->table->columns.items[constraint->iColumn].lookup)
		return;
	sqlite3_vtab_in(info, index, is_list);
	plan->terms[plan->term_count++] =
		(struct term){constraint->iColumn, constraint->op, is_list,
			      !is_list && !sqlite3_vtab_rhs_value(info, index, &literal)};
	info->aConstraintUsage[index].argvIndex = plan->term_count;
}

/* A term that varies is one of a join. The shorter of two tables should be the one that is copied.
 */
static void estimate(const struct plan *plan, sqlite3_index_info *info)
{
	double rows = NOMINAL_ROWS, found = NOMINAL_ROWS;

	for (const struct term *term = plan->terms; term < plan->terms + plan->term_count; term++) {
		if (term->is_literal || term->is_list)
			rows *= 0.95;
		else if (term->op != SQLITE_INDEX_CONSTRAINT_EQ)
			found /= 20;
		else
			found /= term->column < WALL_TIME_COLUMN ? 2 : 1000;
	}
	found = MAX(found * rows / NOMINAL_ROWS, 1);
	info->estimatedRows = (sqlite3_int64)found;
	info->estimatedCost = plan->table->is_long ? 10 * found : found;
}

static int best_index(sqlite3_vtab *base, sqlite3_index_info *info)
{
	const struct virtual_table *table = (struct virtual_table *)base;
	struct plan *plan = calloc(1, sizeof(*plan));

	if (!plan || !array_add(&table->database->plans, plan)) {
		free(plan);
		return SQLITE_NOMEM;
	}
	*plan = (struct plan){table->table, info->colUsed};
	for (int i = 0; i < info->nConstraint && plan->term_count < MOST_TERMS; i++)
		consider_term(plan, info, i);
	estimate(plan, info);
	info->idxNum = (int)table->database->plans.count - 1;
	return SQLITE_OK;
}

/* To the whole numbers that may meet the condition. */
static void narrow_range(struct bounds *range, unsigned char op, sqlite3_value *value)
{
	int type = sqlite3_value_type(value);

	if ((type != SQLITE_INTEGER && type != SQLITE_FLOAT) ||
	    fabs(sqlite3_value_double(value)) > 9e18)
		return;
	/* A real has lost its fraction, so it may lie on either side. */
	int64_t whole = sqlite3_value_int64(value), is_real = type == SQLITE_FLOAT;

	if (op != SQLITE_INDEX_CONSTRAINT_LT && op != SQLITE_INDEX_CONSTRAINT_LE)
		range->first =
			MAX(range->first, whole + (op == SQLITE_INDEX_CONSTRAINT_GT) - is_real);
	if (op != SQLITE_INDEX_CONSTRAINT_GT && op != SQLITE_INDEX_CONSTRAINT_GE)
		range->last =
			MIN(range->last, whole - (op == SQLITE_INDEX_CONSTRAINT_LT) + is_real);
}

/* False if the value would have to be converted, or when out of memory. */
static bool add_choice(struct hints *hints, enum lookup lookup, sqlite3_value *value)
{
	if (lookup == LOOKUP_CPU)
		return sqlite3_value_type(value) == SQLITE_INTEGER &&
		       array_add(&hints->cpus, (uint32_t)sqlite3_value_int64(value));
	return sqlite3_value_type(value) == SQLITE_TEXT && sqlite3_value_text(value) &&
	       strings_add(&hints->texts[lookup], (const char *)sqlite3_value_text(value));
}

static bool add_choices(struct hints *hints, enum lookup lookup, sqlite3_value *list)
{
	sqlite3_value *value;
	int result = sqlite3_vtab_in_first(list, &value);

	for (; result == SQLITE_OK; result = sqlite3_vtab_in_next(list, &value))
		if (!add_choice(hints, lookup, value))
			return false;
	return result == SQLITE_DONE;
}

static void add_hint(struct hints *hints, enum lookup lookup, const struct term *term,
		     sqlite3_value *value)
{
	if (lookup == LOOKUP_TIME) {
		if (!term->is_list)
			narrow_range(&hints->time, term->op, value);
	} else if (lookup == LOOKUP_CPU && !term->is_list) {
		narrow_range(&hints->cpu, term->op, value);
	} else if (lookup && term->op == SQLITE_INDEX_CONSTRAINT_EQ &&
		   (term->is_list ? add_choices : add_choice)(hints, lookup, value)) {
		hints->restricted |= 1U << lookup;
	}
}

/* A copy serves every later run, so only the terms that stay can narrow it. */
static void start_scan(struct cursor *cursor, sqlite3_value **values, bool is_for_copy)
{
	const struct plan *plan = cursor->plan;

	cursor->scan = (struct scan){cursor->database->dataset, &plan->table, 1, NO_HINTS};
	cursor->scan.hints.columns = plan->columns;
	for (int i = 0; i < plan->term_count; i++)
		if (!is_for_copy || plan->terms[i].is_literal)
			add_hint(&cursor->scan.hints,
				 plan->table->columns.items[plan->terms[i].column].lookup,
				 &plan->terms[i], values[i]);
}

static void doubt_literals(const struct cursor *cursor, sqlite3_value **values)
{
	const struct plan *plan = cursor->plan;

	for (int i = 0; i < plan->term_count; i++) {
		const struct term *term = &plan->terms[i];

		if (term->is_literal && term->op == SQLITE_INDEX_CONSTRAINT_EQ &&
		    sqlite3_value_type(values[i]) == SQLITE_TEXT && sqlite3_value_text(values[i]))
			dataset_doubt(cursor->database->dataset, plan->table, term->column,
				      (const char *)sqlite3_value_text(values[i]));
	}
}

static int report_failure(const struct cursor *cursor)
{
	cursor->database->has_failure = true;
	return SQLITE_ERROR;
}

static int next_row(sqlite3_vtab_cursor *base)
{
	struct cursor *cursor = (struct cursor *)base;
	struct error *err = &cursor->database->failure;
	int got;

	if (cursor->plan->copy) {
		int result = sqlite3_step(cursor->plan->lookup);

		got = result == SQLITE_ROW    ? 1
		      : result == SQLITE_DONE ? 0
					      : copy_fail(cursor->plan, err);
	} else {
		got = scan_next(&cursor->scan, err);
	}
	cursor->has_ended = got <= 0;
	return got < 0 ? report_failure(cursor) : SQLITE_OK;
}

static int filter(sqlite3_vtab_cursor *base, int number, const char *unused, int count,
		  sqlite3_value **values)
{
	struct cursor *cursor = (struct cursor *)base;
	struct database *database = cursor->database;
	struct plan *plan = cursor->plan = database->plans.items[number];
	bool is_repeated = plan->runs++;

	if (!is_repeated)
		doubt_literals(cursor, values);
	if (cursor->scan.dataset)
		scan_close(&cursor->scan);
	if (!plan->copy)
		start_scan(cursor, values, is_repeated);
	if (is_repeated &&
	    ((!plan->copy && copy_fill(database, plan, &cursor->scan, &database->failure)) ||
	     copy_look_up(plan, values, &database->failure)))
		return report_failure(cursor);
	return next_row(base);
}

struct typed_datum value_for_sqlite(struct scan *scan, size_t column, char room[32])
{
	struct typed_datum value = {scan->table->columns.items[column].type,
				    scan_value(scan, column)};
	struct tm parts;

	if (value.type != COLUMN_DATE || !value.datum.is_known)
		return value;
	time_t seconds = (time_t)(value.datum.number / 1000000);
	size_t length = gmtime_r(&seconds, &parts) ? strftime(room, 24, "%F %T", &parts) : 0;

	snprintf(room + length, 8, ".%06u", (unsigned)(value.datum.number % 1000000));
	return (struct typed_datum){COLUMN_TEXT, datum_text(room)};
}

static int column_value(sqlite3_vtab_cursor *base, sqlite3_context *result, int column)
{
	struct cursor *cursor = (struct cursor *)base;
	char room[32];

	if (cursor->plan->copy) {
		sqlite3_result_value(result,
				     sqlite3_column_value(cursor->plan->lookup, column + 1));
		return SQLITE_OK;
	}
	struct typed_datum value = value_for_sqlite(&cursor->scan, column, room);

	if (!value.datum.is_known)
		sqlite3_result_null(result);
	else if (value.type == COLUMN_TEXT)
		sqlite3_result_text64(result, value.datum.text.data, value.datum.text.size,
				      SQLITE_TRANSIENT, SQLITE_UTF8);
	else if (value.type == COLUMN_REAL)
		sqlite3_result_double(result, value.datum.real);
	else
		sqlite3_result_int64(result, value.datum.number);
	return cursor->scan.scratch.failed ? SQLITE_NOMEM : SQLITE_OK;
}

/* By this, an OR and a RIGHT JOIN know a row that another scan has given. */
static int row_id(sqlite3_vtab_cursor *base, sqlite3_int64 *id)
{
	const struct cursor *cursor = (struct cursor *)base;

	*id = cursor->plan->copy ? sqlite3_column_int64(cursor->plan->lookup, 0)
				 : scan_row_id(&cursor->scan);
	return SQLITE_OK;
}

static int has_ended(sqlite3_vtab_cursor *base)
{
	return ((struct cursor *)base)->has_ended;
}

static int open_cursor(sqlite3_vtab *table, sqlite3_vtab_cursor **made)
{
	struct cursor *cursor = calloc(1, sizeof(*cursor));

	if (!cursor)
		return SQLITE_NOMEM;
	cursor->database = ((struct virtual_table *)table)->database;
	*made = &cursor->base;
	return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *base)
{
	scan_close(&((struct cursor *)base)->scan);
	free(base);
	return SQLITE_OK;
}

int declare_table(struct database *database, const struct data_table *table)
{
	/* Without xCreate, a module is a table of its own name. */
	static const sqlite3_module module = {
		.xConnect = connect_table,
		.xBestIndex = best_index,
		.xDisconnect = disconnect_table,
		.xOpen = open_cursor,
		.xClose = close_cursor,
		.xFilter = filter,
		.xNext = next_row,
		.xEof = has_ended,
		.xColumn = column_value,
		.xRowid = row_id,
	};
	struct virtual_table *model = malloc(sizeof(*model));

	if (!model)
		return SQLITE_NOMEM;
	*model = (struct virtual_table){.database = database, table};
	return sqlite3_create_module_v2(database->connection, table->name, &module, model, free);
}
