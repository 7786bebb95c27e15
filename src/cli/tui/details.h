/* What one row of a table is about. */
#pragma once

#include "cli/tui/textbox.h"
#include "result/table.h"

/* NULL if the table has no column of this name and type, or the cell is null. */
const struct cell *row_cell(const struct table *table, const struct table_row *row,
			    const char *name, enum ktr_type type);
/* NULL unless it has one, with frames. */
const struct cell *row_stack(const struct table *table, const struct table_row *row);
/* The label of the function that a row of a profile is about, or NULL. */
const char *row_profiled_function(const struct table *table, const struct table_row *row);
/* What a filter is held against: its cells as they are shown, its task, and its stack. */
void row_add_words(struct buffer *out, const struct table *table, const struct table_row *row,
		   bool is_ticks);
/* Its stack, and then every cell in full. A frame has its function as a note, with a NUL. */
void row_add_details(struct textbox *box, const struct table *table, const struct table_row *row,
		     bool is_ticks, unsigned width);
