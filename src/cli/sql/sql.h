/* What the files of `ktr sql` share. */
#pragma once

#include "cli/dataset.h"
#include "cli/screen.h"
#include "render/rows.h"
#include "sql/database.h"

/* Shows each result on standard output, with its notes. */
struct answers {
	struct row_sink sink;
	struct opened_dataset *opened;
	struct screen_options options;
	struct screen screen;
	struct rows_renderer renderer;
};

void answers_init(struct answers *answers, struct opened_dataset *opened,
		  struct screen_options options);

/* Whether the text is such as ".tables". */
bool is_dot_command(const char *text);
/* Runs SQL, or one of those. Returns 0, 1 for ".quit", or -1. */
int run_query(struct database *database, struct answers *answers, const char *text,
	      struct error *err);
/* Reads queries from standard input. Unless that is a terminal, the first to fail is the last. */
int run_prompt(struct database *database, struct answers *answers, struct error *err);
