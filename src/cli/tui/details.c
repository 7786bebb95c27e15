#include "cli/tui/details.h"

#include "base/escape.h"
#include "render/fitting.h"
#include "render/table.h"

#define NARROWEST_VALUE 16

const struct cell *row_cell(const struct table *table, const struct table_row *row,
			    const char *name, enum ktr_type type)
{
	int column = table_find_column(table, name);

	return column >= 0 && table->columns.items[column].type == type &&
			       !row->cells[column].is_null
		       ? &row->cells[column]
		       : NULL;
}

const struct cell *row_stack(const struct table *table, const struct table_row *row)
{
	for (size_t i = 0; i < table->columns.count; i++)
		if (table->columns.items[i].type == KTR_STACK && !row->cells[i].is_null &&
		    row->cells[i].frame_count)
			return &row->cells[i];
	return NULL;
}

const char *row_profiled_function(const struct table *table, const struct table_row *row)
{
	const struct cell *label = row_cell(table, row, "label", KTR_TEXT);

	/* "[self]" and its like have no object. */
	if (!label || !row_cell(table, row, "object", KTR_TEXT))
		return NULL;
	const struct ktr_column *column = &table->columns.items[label - row->cells];

	return column->flags & KTR_HIDDEN || !strstr("FUNCTION CALLER CALLEE", column->title)
		       ? NULL
		       : label->text;
}

void row_add_words(struct buffer *out, const struct table *table, const struct table_row *row,
		   bool is_ticks)
{
	const struct cell *comm = row_cell(table, row, "comm", KTR_TEXT);
	const struct cell *pid = row_cell(table, row, "pid", KTR_INTEGER);

	for (size_t i = 0; i < table->columns.count; i++) {
		const struct ktr_column *column = &table->columns.items[i];
		const struct cell *cell = &row->cells[i];

		if (cell->is_null || column->flags & KTR_HIDDEN)
			continue;
		if (column->type != KTR_STACK)
			render_cell_text(out, column->type, cell, is_ticks);
		for (size_t frame = 0; column->type == KTR_STACK && frame < cell->frame_count;
		     frame++) {
			escape_for_terminal(out, bytes_of(cell->frames[frame]));
			buffer_add_char(out, ' ');
		}
		buffer_add_char(out, ' ');
	}
	if (comm && pid) {
		escape_for_terminal(out, bytes_of(comm->text));
		buffer_printf(out, "-%d", (int32_t)pid->number);
	}
}

/* A value that is too long goes on in the lines below. */
static void add_field(struct textbox *box, const char *name, struct bytes value, struct bytes note,
		      size_t name_width, unsigned width)
{
	size_t room = MAX(width - MIN(width, name_width + 2), NARROWEST_VALUE);
	CLEANUP(buffer_free) struct buffer text = {0};

	escape_for_terminal(&text, bytes_of(name));
	do {
		size_t size = bytes_of_columns(value, room);

		buffer_repeat(&text, ' ', name_width + 2 - MIN(text.size, name_width));
		buffer_add(&text, value.data, size);
		textbox_add(box, NO_NODE,
			    (struct textbox_line){LINE_PLAIN, buffer_bytes(&text), note});
		value = (struct bytes){value.data + size, value.size - size};
		text.size = 0;
	} while (value.size);
}

void row_add_details(struct textbox *box, const struct table *table, const struct table_row *row,
		     bool is_ticks, unsigned width)
{
	CLEANUP(buffer_free) struct buffer value = {0};
	const struct cell *stack = row_stack(table, row);
	size_t name_width = 0;

	array_each (column, &table->columns)
		name_width = MAX(name_width, strlen(column->name));
	for (size_t i = stack ? stack->frame_count : 0; i--; value.size = 0) {
		const char *frame = stack->frames[i];

		escape_for_terminal(&value, bytes_of(frame));
		add_field(box, i + 1 == stack->frame_count ? "stack" : "", buffer_bytes(&value),
			  (struct bytes){frame, strlen(frame) + 1}, name_width, width);
	}
	for (size_t i = 0; i < table->columns.count; i++, value.size = 0) {
		const struct ktr_column *column = &table->columns.items[i];

		if (row->cells[i].is_null || column->type == KTR_STACK)
			continue;
		render_cell_text(&value, column->type, &row->cells[i], is_ticks);
		add_field(box, column->name, buffer_bytes(&value), (struct bytes){0}, name_width,
			  width);
	}
	textbox_refresh(box);
}
