/* For a build without SQLite. */
#include "sql/database.h"

int database_check(struct error *err)
{
	return fail(err, "this ktr was built without SQLite\n"
			 "Build it with -Dsql=enabled, or write the tables for another engine:\n"
			 "ktr export --format parquet -o DIR");
}

struct database *database_open(struct dataset *dataset, struct error *err)
{
	database_check(err);
	return NULL;
}

int database_run(struct database *database, const char *text, struct row_sink *sink,
		 struct error *err)
{
	return database_check(err);
}

void database_close(struct database *database)
{
}

bool statement_is_complete(const char *text)
{
	return true;
}
