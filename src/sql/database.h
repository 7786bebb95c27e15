/* SQLite over a dataset. A query can read the tables and make temporary ones, and nothing else. */
#pragma once

#include "dataset/dataset.h"

struct database;

/* Fails if this build has no SQLite. */
int database_check(struct error *err);
struct database *database_open(struct dataset *dataset, struct error *err);
/* Runs each statement of the text. A mistake in one is a usage error. */
int database_run(struct database *database, const char *text, struct row_sink *sink,
		 struct error *err);
void database_close(struct database *database);
DEFINE_AUTO(struct database *, database_close)

/* Whether the text ends with a whole statement, its semicolon included. */
bool statement_is_complete(const char *text);
