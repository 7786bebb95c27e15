/* Tables as text, JSON or CSV. */
#pragma once

#include "render/outlet.h"
#include "result/table.h"

/* Fitted to the terminal, if there is one. */
void render_table_text(struct outlet *outlet, const struct table *table, bool is_ticks);
void render_table_csv(struct outlet *outlet, const struct table *table);
/* As a member of the open JSON object. */
void render_table_json(struct outlet *outlet, const struct table *table);
/* `key` is NULL for an element of an array. */
void json_cell(struct buffer *out, const char *key, enum ktr_type type, const struct cell *cell);

/* Every table, each analysis's notes below its own. */
void render_results_text(struct outlet *outlet, const struct results *results);
/* For a screen that has no standard error beside it. */
void render_warnings_text(struct outlet *outlet, const struct results *results);
/* As a member of the open JSON object. */
void json_warnings(struct buffer *out, const struct results *results);
/* What render_table_text() does with a nested one. */
void render_nested_table_text(struct outlet *outlet, const struct table *table, bool is_ticks);
