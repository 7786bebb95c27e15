/* A nested table in text: its heaviest rows, with branches drawn before the last column. */
#include "render/table.h"

/* Whether a later row has the same parent. */
static bool has_sibling(const struct table_row *rows, size_t row, size_t count)
{
	size_t next = row + 1;

	while (next < count && rows[next].depth > rows[row].depth)
		next++;
	return next < count && rows[next].depth == rows[row].depth;
}

static size_t last_in_the_row(const struct table *table)
{
	const struct ktr_column *columns = table->columns.items;
	size_t last = table->columns.count - 1;

	while (last && (columns[last].flags & KTR_HIDDEN || columns[last].type == KTR_STACK))
		last--;
	return last;
}

void table_draw_branches(struct arena *arena, struct table *table, size_t shown)
{
	size_t last = last_in_the_row(table), size = table->columns.count * sizeof(struct cell);
	/* By depth: the lines that pass by the children of the latest row there. */
	const char **lines = arena_alloc(arena, (shown + 1) * sizeof(*lines));

	for (size_t i = 0; i < shown; i++) {
		struct table_row *row = &table->rows.items[i];
		size_t depth = MIN(row->depth, i);
		const char *above = depth && lines[depth - 1] ? lines[depth - 1] : "";
		bool goes_on = depth && has_sibling(table->rows.items, i, shown);

		lines[depth] =
			depth ? arena_format(arena, "%s%s", above, goes_on ? "│ " : "  ") : "";
		row->cells = memcpy(arena_alloc(arena, size), row->cells, size);
		if (depth && !row->cells[last].is_null &&
		    table->columns.items[last].type == KTR_TEXT)
			row->cells[last].text =
				arena_format(arena, "%s%s %s", above, goes_on ? "├" : "└",
					     row->cells[last].text);
	}
}

static void render_drawn(struct arena *arena, struct outlet *outlet, const struct table *table,
			 bool is_ticks)
{
	size_t size = table->rows.count * sizeof(struct table_row);
	struct table drawn = *table;

	drawn.is_nested = false;
	drawn.rows.items = memcpy(arena_alloc(arena, size), table->rows.items, size);
	table_lift_heaviest(&drawn, table->text_limit);
	table_draw_branches(arena, &drawn, table_rows_within(table, table->text_limit));
	render_table_text(outlet, &drawn, is_ticks);
}

void render_nested_table_text(struct outlet *outlet, const struct table *table, bool is_ticks)
{
	struct error err;
	struct arena *arena = calloc(1, sizeof(*arena));

	if (!arena) {
		outlet->text.failed = true;
		return;
	}
	arena->err = &err;
	if (setjmp(arena->escape))
		outlet->text.failed = true;
	else
		render_drawn(arena, outlet, table, is_ticks);
	arena_free(arena);
	free(arena);
}
