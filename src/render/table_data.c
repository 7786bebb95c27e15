/* Tables for programs: every column, and numbers in full. */
#include "render/table.h"

#include <math.h>

#include "base/escape.h"
#include "render/json.h"

static void add_number(struct buffer *out, enum ktr_type type, const struct cell *cell)
{
	if (type == KTR_FLAG)
		buffer_add_text(out, cell->number ? "true" : "false");
	else if (type == KTR_REAL || type == KTR_PERCENT)
		buffer_printf(out, "%.9g", isfinite(cell->real) ? cell->real : 0);
	else if (type == KTR_INTEGER)
		buffer_add_signed(out, (int64_t)cell->number);
	else
		buffer_add_decimal(out, cell->number, 0, ' ');
}

void json_cell(struct buffer *out, const char *key, enum ktr_type type, const struct cell *cell)
{
	if (cell->is_null) {
		json_null(out, key);
	} else if (type == KTR_TEXT) {
		json_text(out, key, cell->text);
	} else if (type == KTR_STACK) {
		json_open(out, key, '[');
		for (size_t i = 0; i < cell->frame_count; i++)
			json_text(out, NULL, cell->frames[i]);
		buffer_add_char(out, ']');
	} else {
		json_key(out, key);
		add_number(out, type, cell);
	}
}

void render_table_json(struct outlet *outlet, const struct table *table)
{
	struct buffer *out = &outlet->text;

	json_open(out, table->name, '[');
	for (size_t row = 0;
	     row < table_rows_within(table, table->limit) && outlet_flush_if_full(outlet); row++) {
		buffer_add_text(out, row ? "," : "");
		buffer_add_text(out, outlet->is_one_line ? "{" : "\n{");
		for (size_t i = 0; i < table->columns.count; i++)
			json_cell(out, table->columns.items[i].name, table->columns.items[i].type,
				  &table->rows.items[row].cells[i]);
		buffer_add_char(out, '}');
	}
	buffer_add_char(out, ']');
}

/* Folded, as flame graph tools write it; a semicolon within a name becomes a colon. */
static void csv_stack(struct buffer *out, const struct cell *cell)
{
	CLEANUP(buffer_free) struct buffer folded = {0};

	for (size_t i = 0; i < cell->frame_count; i++) {
		if (i)
			buffer_add_char(&folded, ';');
		for (const char *at = cell->frames[i]; *at; at++)
			buffer_add_char(&folded, *at == ';' ? ':' : *at);
	}
	escape_for_csv(out, buffer_bytes(&folded));
	out->failed |= folded.failed;
}

static void csv_cell(struct buffer *out, enum ktr_type type, const struct cell *cell)
{
	if (cell->is_null)
		return;
	if (type == KTR_TEXT)
		escape_for_csv(out, bytes_of(cell->text));
	else if (type == KTR_STACK)
		csv_stack(out, cell);
	else
		add_number(out, type, cell);
}

void render_table_csv(struct outlet *outlet, const struct table *table)
{
	struct buffer *out = &outlet->text;
	size_t columns = table->columns.count;

	for (size_t i = 0; i < columns; i++) {
		escape_for_csv(out, bytes_of(table->columns.items[i].name));
		buffer_add_char(out, i + 1 < columns ? ',' : '\n');
	}
	for (size_t row = 0;
	     row < table_rows_within(table, table->limit) && outlet_flush_if_full(outlet); row++) {
		for (size_t i = 0; i < columns; i++) {
			csv_cell(out, table->columns.items[i].type,
				 &table->rows.items[row].cells[i]);
			buffer_add_char(out, i + 1 < columns ? ',' : '\n');
		}
	}
}
