/* A table on the screen, which sorts, filters and folds. Its rows look as in `ktr report`. */
#pragma once

#include "cli/tui/outline.h"
#include "render/table.h"

/* A zeroed one shows nothing. */
struct grid {
	const struct table *table; /* it is not changed */
	size_t sort;               /* a column, counted from 1; 0 for the table's own order */
	bool is_reversed;
	struct outline outline;
	ARRAY(struct table_row) ordered; /* its nodes */
	struct fitted_table view;        /* those that are shown */
	struct arena arena;              /* of the view */
};

/* The order, the filter and the cursor's place stay. `table` may be NULL. */
void grid_show(struct grid *grid, const struct table *table, bool is_ticks);
void grid_filter(struct grid *grid, const char *filter);
/* False for a key that is not one of its own. */
bool grid_press(struct grid *grid, int key);
/* The row at a place among those shown, or NULL. */
const struct table_row *grid_row(const struct grid *grid, size_t place);
/* Appends what its keys do. */
void grid_describe_keys(const struct grid *grid, struct buffer *out);
/* Its title, the columns' titles, and as many rows as fit. */
void grid_draw(struct grid *grid, struct area *area);
void grid_free(struct grid *grid);
