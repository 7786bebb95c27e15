/*
 * The inner table of a join is read once for each outer row, and SQLite builds no index on a
 * virtual table. So such a table is copied to a scratch database, and indexed there.
 */
#include "sql/state.h"

int copy_fail(const struct plan *plan, struct error *err)
{
	if (sqlite3_errcode(plan->copy) == SQLITE_INTERRUPT)
		return fail(err, "interrupted");
	return fail(err, "cannot index %s in a scratch file: %s", plan->table->name,
		    sqlite3_errmsg(plan->copy));
}

/* Empties the text. */
static int prepare(const struct plan *plan, struct buffer *text, sqlite3_stmt **statement,
		   struct error *err)
{
	AUTO(free) char *whole = buffer_take(text);

	if (!whole)
		return fail_memory(err);
	return (statement ? sqlite3_prepare_v2(plan->copy, whole, -1, statement, NULL)
			  : sqlite3_exec(plan->copy, whole, NULL, NULL, NULL))
		       ? copy_fail(plan, err)
		       : 0;
}

/* The id comes first, and then every column, though only those in use are filled in. */
static int create(const struct plan *plan, sqlite3_stmt **insert, struct error *err)
{
	struct buffer text = {0};

	buffer_add_text(&text, "PRAGMA journal_mode = OFF; BEGIN; CREATE TABLE copy(id");
	for (size_t i = 0; i < plan->table->columns.count; i++)
		buffer_printf(&text, ", c%zu", i);
	buffer_add_char(&text, ')');
	if (prepare(plan, &text, NULL, err))
		return -1;
	buffer_add_text(&text, "INSERT INTO copy VALUES(?");
	for (size_t i = 0; i < plan->table->columns.count; i++)
		buffer_add_text(&text, ", ?");
	buffer_add_char(&text, ')');
	return prepare(plan, &text, insert, err);
}

static int bind(sqlite3_stmt *insert, int place, struct typed_datum value)
{
	if (!value.datum.is_known)
		return sqlite3_bind_null(insert, place);
	if (value.type == COLUMN_TEXT)
		return sqlite3_bind_text64(insert, place, value.datum.text.data,
					   value.datum.text.size, SQLITE_TRANSIENT, SQLITE_UTF8);
	return value.type == COLUMN_REAL ? sqlite3_bind_double(insert, place, value.datum.real)
					 : sqlite3_bind_int64(insert, place, value.datum.number);
}

static int insert_row(const struct plan *plan, sqlite3_stmt *insert, struct scan *scan,
		      struct error *err)
{
	char room[32];

	sqlite3_bind_int64(insert, 1, scan_row_id(scan));
	for (size_t i = 0; i < plan->table->columns.count; i++)
		if (plan_uses_column(plan, i) &&
		    (bind(insert, (int)i + 2, value_for_sqlite(scan, i, room)) ||
		     scan->scratch.failed))
			return fail_memory(err);
	sqlite3_step(insert);
	return sqlite3_reset(insert) ? copy_fail(plan, err) : 0;
}

int copy_fill(struct database *database, struct plan *plan, struct scan *scan, struct error *err)
{
	sqlite3_stmt *insert = NULL;

	if (!(plan->copy = connect_to_scratch(database)))
		return fail_memory(err);
	int result = create(plan, &insert, err);

	while (!result && (result = scan_next(scan, err)) > 0)
		result = insert_row(plan, insert, scan, err);
	sqlite3_finalize(insert);
	return result;
}

/* Between a text and a number, SQLite's rules go by where each came from, which is not known here.
 */
static unsigned usable_terms(const struct plan *plan, sqlite3_value **values)
{
	unsigned usable = 0;

	for (int i = 0; i < plan->term_count; i++) {
		enum column_type column = plan->table->columns.items[plan->terms[i].column].type;
		int type = sqlite3_value_type(values[i]);

		if (!plan->terms[i].is_list &&
		    (type == SQLITE_NULL ||
		     (type == SQLITE_TEXT) == (column == COLUMN_TEXT || column == COLUMN_DATE)))
			usable |= 1U << i;
	}
	return usable;
}

/* An index serves any number of equalities, and then one range. Those that vary tell most. */
static int create_index(const struct plan *plan, struct error *err)
{
	struct buffer text = {0};

	buffer_printf(&text, "CREATE INDEX IF NOT EXISTS index%u ON copy(", plan->lookup_terms);
	for (int round = 0; round < 3; round++) {
		for (int i = 0; i < plan->term_count; i++) {
			const struct term *term = &plan->terms[i];
			int rank =
				term->op == SQLITE_INDEX_CONSTRAINT_EQ ? 0 : 1 + term->is_literal;

			if (plan->lookup_terms >> i & 1 && rank == round)
				buffer_printf(&text, "c%d, ", term->column);
		}
	}
	buffer_add_text(&text, "id)");
	return prepare(plan, &text, NULL, err);
}

static const char *operator_of(unsigned char op)
{
	return op == SQLITE_INDEX_CONSTRAINT_GT   ? ">"
	       : op == SQLITE_INDEX_CONSTRAINT_GE ? ">="
	       : op == SQLITE_INDEX_CONSTRAINT_LT ? "<"
	       : op == SQLITE_INDEX_CONSTRAINT_LE ? "<="
						  : "=";
}

static int prepare_lookup(struct plan *plan, unsigned terms, struct error *err)
{
	struct buffer text = {0};

	sqlite3_finalize(take(plan->lookup));
	plan->lookup_terms = terms;
	if (terms && create_index(plan, err))
		return -1;
	buffer_add_text(&text, "SELECT * FROM copy WHERE 1");
	for (int i = 0; i < plan->term_count; i++)
		if (terms >> i & 1)
			buffer_printf(&text, " AND c%d %s ?%d", plan->terms[i].column,
				      operator_of(plan->terms[i].op), i + 1);
	return prepare(plan, &text, &plan->lookup, err);
}

int copy_look_up(struct plan *plan, sqlite3_value **values, struct error *err)
{
	unsigned terms = usable_terms(plan, values);

	if ((!plan->lookup || terms != plan->lookup_terms) && prepare_lookup(plan, terms, err))
		return -1;
	sqlite3_reset(plan->lookup);
	for (int i = 0; i < plan->term_count; i++)
		if (terms >> i & 1 && sqlite3_bind_value(plan->lookup, i + 1, values[i]))
			return copy_fail(plan, err);
	return 0;
}

void copy_free(struct plan *plan)
{
	sqlite3_finalize(take(plan->lookup));
	sqlite3_close(take(plan->copy));
}
