/* The connection, what it forbids, and the run of a statement. */
#include "base/suggest.h"
#include "sql/state.h"

#define STEPS_BETWEEN_CHECKS 100000

int database_check(struct error *err)
{
	return 0;
}

bool statement_is_complete(const char *text)
{
	return sqlite3_complete(text);
}

static int is_interrupted(void *context)
{
	const struct dataset *dataset = context;

	return !dataset->before_read(dataset->context, NULL);
}

sqlite3 *connect_to_scratch(struct database *database)
{
	sqlite3 *connection;

	if (sqlite3_open_v2("", &connection,
			    SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX,
			    NULL) ||
	    sqlite3_exec(connection, "PRAGMA temp_store = FILE; PRAGMA cache_size = -16384", NULL,
			 NULL, NULL)) {
		sqlite3_close(connection);
		return NULL;
	}
	sqlite3_progress_handler(connection, STEPS_BETWEEN_CHECKS, is_interrupted,
				 database->dataset);
	return connection;
}

static bool is_among(const char *name, const char *const *list)
{
	while (*list && strcasecmp(name, *list) != 0)
		list++;
	return *list;
}

static int authorize(void *context, int action, const char *first, const char *second,
		     const char *schema, const char *view)
{
	static const char *const pragmas[] = {"table_info", "table_xinfo", "function_list", NULL};
	static const char *const loaders[] = {"load_extension", "fts3_tokenizer", NULL};
	struct database *database = context;
	const char *refused = action == SQLITE_ATTACH          ? "ATTACH or VACUUM"
			      : action == SQLITE_CREATE_VTABLE ? "CREATE VIRTUAL TABLE"
			      : action == SQLITE_PRAGMA && !is_among(first, pragmas) ? "this PRAGMA"
			      : action == SQLITE_FUNCTION && is_among(second, loaders) ? second
										       : NULL;

	if (!refused)
		return SQLITE_OK;
	fail_usage(&database->failure,
		   "a query cannot use %s: it may neither open files nor load code\n"
		   "To keep a result, redirect --format csv, or run 'ktr export --format parquet'.",
		   refused);
	database->has_failure = true;
	return SQLITE_DENY;
}

/* The authorizer gives the message. These hold even where it is not asked. */
static int confine(struct database *database)
{
	sqlite3 *connection = database->connection;

	sqlite3_limit(connection, SQLITE_LIMIT_ATTACHED, 0);
	return sqlite3_db_config(connection, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL) ||
	       sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, 0, NULL) ||
	       sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER, 0, NULL) ||
	       sqlite3_set_authorizer(connection, authorize, database);
}

/* SQLite would take a mistyped "duraton_ns" for a text, whose sum is 0. */
static int quote_strictly(sqlite3 *connection)
{
	return sqlite3_db_config(connection, SQLITE_DBCONFIG_DQS_DML, 0, NULL) ||
	       sqlite3_db_config(connection, SQLITE_DBCONFIG_DQS_DDL, 0, NULL);
}

static int declare_new_tables(struct database *database, struct error *err)
{
	while (database->declared < database->dataset->tables.count)
		if (declare_table(database, database->dataset->tables.items[database->declared++]))
			return fail_memory(err);
	return 0;
}

struct database *database_open(struct dataset *dataset, struct error *err)
{
	AUTO(database_close) struct database *database = calloc(1, sizeof(*database));

	/* Its statistics take a lock at each allocation. */
	sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
	if (database) {
		database->dataset = dataset;
		database->connection = connect_to_scratch(database);
	}
	if (database && database->connection && !confine(database) &&
	    !quote_strictly(database->connection) && !declare_percentiles(database))
		return take(database);
	(void)fail(err, "cannot start SQLite");
	return NULL;
}

static void forget_plans(struct database *database)
{
	array_each (plan, &database->plans) {
		copy_free(*plan);
		free(*plan);
	}
	array_free(&database->plans);
}

void database_close(struct database *database)
{
	if (!database)
		return;
	sqlite3_close(database->connection);
	array_free(&database->used);
	free(database);
}

/* What follows the start of SQLite's message, less any table or schema before a dot; or NULL. */
static const char *name_in_error(const struct database *database, const char *start)
{
	const char *message = sqlite3_errmsg(database->connection), *dot = strrchr(message, '.');

	return !starts_with(message, start) ? NULL : dot ? dot + 1 : message + strlen(start);
}

/* `refused` is the text of the query, or NULL if that has begun to run. */
static int explain_failure(struct database *database, const char *refused, struct error *err)
{
	struct suggest suggest = {.wanted = name_in_error(database, "no such column: ")};

	if (database->has_failure) {
		*err = database->failure;
		return -1;
	}
	error_set(err, refused != NULL, 0, "%s", sqlite3_errmsg(database->connection));
	if (!suggest.wanted)
		return -1;
	array_each (table, &database->used)
		array_each (column, &(*table)->columns)
			suggest_offer(&suggest, column->name);
	suggest_hint(&suggest, err);
	if (refused && strstr(refused, TEXT("\"%s\"", suggest.wanted)))
		error_hint(err, "Double quotes are for names. For a text, write '%s'.",
			   suggest.wanted);
	return error_hint(err, "'ktr sql \".schema TABLE\"' lists a table's columns.");
}

/* SQLite has no hook for a table that it lacks, so its complaint is what makes a view run. */
static int prepare(struct database *database, const char **text, sqlite3_stmt **statement,
		   struct error *err)
{
	const char *start = *text;

	for (;;) {
		database->has_failure = false;
		if (declare_new_tables(database, err))
			return -1;
		if (!sqlite3_prepare_v2(database->connection, start, -1, statement, text))
			return 0;
		const char *missing = name_in_error(database, "no such table: ");

		if (missing && !dataset_find(database->dataset, missing, err))
			return -1;
		if (database->declared == database->dataset->tables.count)
			return explain_failure(database, start, err);
	}
}

/* In JSON, the second of two columns of one name would hide the first. */
static bool name_columns(sqlite3_stmt *statement, struct strings *names)
{
	CLEANUP(buffer_free) struct buffer name = {0};

	for (int i = 0; i < sqlite3_column_count(statement); i++) {
		const char *given = sqlite3_column_name(statement, i);
		unsigned number = 1;

		if (!given)
			return false;
		do {
			name.size = 0;
			buffer_printf(&name, "%s%s", given, number > 1 ? TEXT("_%u", number) : "");
			number++;
		} while (!name.failed && strings_contain(names, buffer_text(&name)));
		if (name.failed || !strings_add(names, buffer_text(&name)))
			return false;
	}
	return true;
}

static enum column_type kind_of_integer(sqlite3_stmt *statement, int column)
{
	const char *declared = sqlite3_column_decltype(statement, column) ?: "";

	return starts_with(declared, "UNSIGNED") ? COLUMN_UNSIGNED
	       : starts_with(declared, "TIME")   ? COLUMN_TIME
						 : COLUMN_INTEGER;
}

static struct typed_datum result_value(sqlite3_stmt *statement, int column)
{
	switch (sqlite3_column_type(statement, column)) {
	case SQLITE_NULL:
		return (struct typed_datum){0};
	case SQLITE_INTEGER:
		return (struct typed_datum){kind_of_integer(statement, column),
					    datum_number(sqlite3_column_int64(statement, column))};
	case SQLITE_FLOAT:
		return (struct typed_datum){
			COLUMN_REAL, {true, .real = sqlite3_column_double(statement, column)}};
	default: {
		const char *text = sqlite3_column_blob(statement, column);

		return (struct typed_datum){
			COLUMN_TEXT,
			datum_bytes((struct bytes){text, sqlite3_column_bytes(statement, column)})};
	}
	}
}

static void note_fraction(struct database *database)
{
	if (database->had_fraction)
		notes_add(&database->dataset->notes, NULL,
			  "percentile() takes 0 to 100: for p99 give 99, and not 0.99.");
	database->had_fraction = false;
}

static int run_statement(struct database *database, sqlite3_stmt *statement, struct row_sink *sink,
			 struct error *err)
{
	CLEANUP(strings_free) struct strings names = {0};
	int count = sqlite3_column_count(statement), result;
	AUTO(free) struct typed_datum *values = calloc(count + 1, sizeof(*values));

	if (!values || !name_columns(statement, &names))
		return fail_memory(err);
	result = sqlite3_step(statement);
	if (result != SQLITE_ROW && result != SQLITE_DONE)
		return explain_failure(database, NULL, err);
	if (!count)
		return 0;
	sink->start(sink, names.items, count);
	for (; result == SQLITE_ROW; result = sqlite3_step(statement)) {
		for (int i = 0; i < count; i++)
			values[i] = result_value(statement, i);
		if (!sink->row(sink, values))
			break;
	}
	note_fraction(database);
	return sink->finish(sink,
			    result == SQLITE_ROW || result == SQLITE_DONE
				    ? 0
				    : explain_failure(database, NULL, err),
			    err);
}

int database_run(struct database *database, const char *text, struct row_sink *sink,
		 struct error *err)
{
	int result = 0;

	while (!result && *text) {
		sqlite3_stmt *statement = NULL;

		result = prepare(database, &text, &statement, err);
		if (!result && statement)
			result = run_statement(database, statement, sink, err);
		sqlite3_finalize(statement);
		forget_plans(database);
	}
	return result;
}
