/* Tables as text, JSON or CSV. */
#pragma once

#include "render/outlet.h"
#include "result/table.h"

#define MOST_TEXT_COLUMNS 64

/* Fitted to the terminal, if there is one. */
void render_table_text(struct outlet *outlet, const struct table *table, bool is_ticks);
void render_table_csv(struct outlet *outlet, const struct table *table);
/* As a member of the open JSON object. */
void render_table_json(struct outlet *outlet, const struct table *table);
/* `key` is NULL for an element of an array. */
void json_cell(struct buffer *out, const char *key, enum ktr_type type, const struct cell *cell);

/* Appends it whole, and escaped. Not for a stack. */
void render_cell_text(struct buffer *out, enum ktr_type type, const struct cell *cell,
		      bool is_ticks);

/* For a screen that scrolls: the columns are fitted once, to all the rows of a flat table. */
struct fitted_table {
	struct table table;
	bool is_ticks;
	unsigned width;
	size_t widths[MOST_TEXT_COLUMNS]; /* fit_table_text() sets these */
};

void fit_table_text(struct fitted_table *fitted);
/* The columns' titles, and then some of the rows. */
void render_fitted_rows(struct outlet *outlet, const struct fitted_table *fitted, size_t first,
			size_t count);
/* Gives the first rows of a nested table cells of their own, with branches before the last. */
void table_draw_branches(struct arena *arena, struct table *table, size_t shown);

/* Beyond its first column. Text leaves out a table that has none, unless it is a main one. */
bool table_has_figures(const struct table *table);
/* Every table, each analysis's notes below its own. */
void render_results_text(struct outlet *outlet, const struct results *results);
/* For a screen that has no standard error beside it. */
void render_warnings_text(struct outlet *outlet, const struct results *results);
/* As a member of the open JSON object. */
void json_warnings(struct buffer *out, const struct results *results);
/* What render_table_text() does with a nested one. */
void render_nested_table_text(struct outlet *outlet, const struct table *table, bool is_ticks);
