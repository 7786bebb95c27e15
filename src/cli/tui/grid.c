#include "cli/tui/grid.h"

#include "cli/tui/details.h"
#include "render/fitting.h"

#define MARK_WIDTH 2
#define PLACE_WIDTH 24

static size_t sorted_by(const struct grid *grid)
{
	return grid->sort ?: grid->table->sorted_by;
}

/* As with --sort, a tree that is sorted becomes a list. */
static bool is_nested(const struct grid *grid)
{
	return grid->table->is_nested && !grid->sort;
}

static void reverse_rows(struct table_row *rows, size_t count)
{
	for (size_t low = 0, high = count; low + 1 < high; low++, high--) {
		struct table_row row = rows[low];

		rows[low] = rows[high - 1];
		rows[high - 1] = row;
	}
}

static void order_rows(struct grid *grid)
{
	struct table table = *grid->table;

	grid->ordered.count = 0;
	grid->outline.failed = !array_reserve(&grid->ordered, table.rows.count);
	if (!table.rows.count || grid->outline.failed)
		return;
	table.rows.items = memcpy(grid->ordered.items, table.rows.items,
				  table.rows.count * sizeof(*table.rows.items));
	if (grid->sort)
		table_sort(&table, grid->sort - 1, false);
	grid->ordered.count = table_rows_within(&table, table.limit);
	if (grid->is_reversed && !is_nested(grid))
		reverse_rows(grid->ordered.items, grid->ordered.count);
}

static int heavier_first(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

/* A tree starts unfolded down to the rows that `ktr report` would show. */
static void fold_light_rows(struct grid *grid)
{
	size_t count = grid->ordered.count, limit = grid->table->text_limit;
	struct outline_node *nodes = grid->outline.nodes.items;

	if (!count || !limit || limit >= count)
		return;
	AUTO(free) uint64_t *weights = calloc(count, sizeof(*weights));

	if (!weights)
		return;
	for (size_t i = 0; i < count; i++)
		weights[i] = grid->ordered.items[i].weight;
	qsort(weights, count, sizeof(*weights), heavier_first);
	for (size_t i = 0; i < grid->outline.nodes.count; i++) {
		nodes[i].is_folded = true;
		if (nodes[i].parent != NO_NODE && grid->ordered.items[i].weight > weights[limit])
			nodes[nodes[i].parent].is_folded = false;
	}
}

static void make_nodes(struct grid *grid)
{
	struct outline *outline = &grid->outline;
	const struct table_row *rows = grid->ordered.items;

	outline->nodes.count = outline->shown.count = 0;
	outline->is_tree = outline->folds_new_nodes = false;
	for (uint32_t i = 0; i < grid->ordered.count; i++) {
		uint32_t parent = is_nested(grid) && i ? i - 1 : NO_NODE;

		while (parent != NO_NODE && rows[parent].depth >= rows[i].depth)
			parent = outline->nodes.items[parent].parent;
		if (!outline_add(outline, parent))
			return;
	}
	if (outline->is_tree)
		fold_light_rows(grid);
}

static void check_rows(struct grid *grid)
{
	CLEANUP(buffer_free) struct buffer text = {0};

	for (uint32_t i = 0; grid->outline.filter.size && i < grid->outline.nodes.count; i++) {
		text.size = 0;
		row_add_words(&text, grid->table, &grid->ordered.items[i], grid->view.is_ticks);
		outline_check(&grid->outline, i, buffer_text(&text));
	}
	outline_refresh(&grid->outline);
}

void grid_show(struct grid *grid, const struct table *table, bool is_ticks)
{
	struct outline *outline = &grid->outline;
	size_t cursor = outline->cursor, scroll = outline->scroll;

	grid->table = table;
	grid->view.is_ticks = is_ticks;
	grid->ordered.count = 0;
	if (table && grid->sort > table->columns.count)
		grid->sort = 0;
	if (table)
		order_rows(grid);
	make_nodes(grid);
	check_rows(grid);
	outline->cursor = MIN(cursor, MAX(outline->shown.count, 1) - 1);
	outline->scroll = scroll;
}

void grid_filter(struct grid *grid, const char *filter)
{
	outline_set_filter(&grid->outline, filter);
	check_rows(grid);
}

static bool can_sort_by(const struct table *table, size_t index)
{
	const struct ktr_column *column = &table->columns.items[index];

	if (column->flags & KTR_HIDDEN || column->type == KTR_STACK)
		return false;
	array_each (row, &table->rows)
		if (!row->cells[index].is_null &&
		    (!(column->flags & KTR_UNLESS_ZERO) || row->cells[index].number))
			return true;
	return false;
}

static void reorder(struct grid *grid, size_t sort, bool is_reversed)
{
	grid->sort = sort;
	grid->is_reversed = is_reversed;
	grid->outline.cursor = grid->outline.scroll = 0;
	grid->outline.follows_end = false;
	grid_show(grid, grid->table, grid->view.is_ticks);
}

/* An order that is not by any column has a turn of its own. */
static void move_sort(struct grid *grid, bool goes_right)
{
	size_t turns = grid->table->columns.count + 1, own = grid->table->sorted_by;
	size_t turn = sorted_by(grid);

	do
		turn = (turn + (goes_right ? 1 : turns - 1)) % turns;
	while (turn != own && (!turn || !can_sort_by(grid->table, turn - 1)));
	reorder(grid, turn == own ? 0 : turn, false);
}

bool grid_press(struct grid *grid, int key)
{
	if (!grid->table)
		return false;
	if (key == PRESS_LEFT || key == '<' || key == PRESS_RIGHT || key == '>')
		move_sort(grid, key == PRESS_RIGHT || key == '>');
	else if (key == 'r' && !is_nested(grid))
		reorder(grid, grid->sort, !grid->is_reversed);
	else
		return outline_press(&grid->outline, key);
	return true;
}

const struct table_row *grid_row(const struct grid *grid, size_t place)
{
	const struct outline *outline = &grid->outline;

	return place < outline->shown.count ? &grid->ordered.items[outline->shown.items[place]]
					    : NULL;
}

void grid_describe_keys(const struct grid *grid, struct buffer *out)
{
	if (grid->ordered.count)
		buffer_add_text(out, grid->outline.is_tree ? "  +- fold  / filter"
							   : "  ←→ sort  / filter");
}

/* The column that it is sorted by has a mark, and is never left out. */
static void mark_sort(struct grid *grid, struct table *view)
{
	size_t size = view->columns.count * sizeof(*view->columns.items);

	if (!sorted_by(grid))
		return;
	view->columns.items = memcpy(arena_alloc(&grid->arena, size), view->columns.items, size);
	struct ktr_column *column = &view->columns.items[sorted_by(grid) - 1];

	column->title =
		arena_format(&grid->arena, "%s%s", column->title, grid->is_reversed ? "^" : "*");
	column->flags &= ~(KTR_WIDE | KTR_EXTRA_WIDE | KTR_HIDDEN);
}

static void fill_view(struct grid *grid)
{
	struct table view = {.columns = grid->table->columns, .is_glance = true};

	view.rows.count = grid->outline.shown.count;
	view.rows.items =
		arena_alloc(&grid->arena, (view.rows.count + 1) * sizeof(*view.rows.items));
	for (size_t i = 0; i < view.rows.count; i++)
		view.rows.items[i] = *grid_row(grid, i);
	if (is_nested(grid))
		table_draw_branches(&grid->arena, &view, view.rows.count);
	mark_sort(grid, &view);
	grid->view.table = view;
	fit_table_text(&grid->view);
}

static void make_view(struct grid *grid, unsigned width)
{
	struct error ignored;

	arena_free(&grid->arena);
	grid->arena = (struct arena){.err = &ignored};
	grid->view = (struct fitted_table){.is_ticks = grid->view.is_ticks, .width = width};
	grid->outline.has_changed = false;
	if (setjmp(grid->arena.escape))
		grid->outline.failed = true;
	else
		fill_view(grid);
	grid->arena.err = NULL;
}

/* It takes a third of the area at most, and the rows are then fitted to the rest. */
static void draw_title(struct grid *grid, struct area *area)
{
	unsigned width = area->canvas->width, height = area_height(area);
	bool has_place = grid->outline.shown.count + 2 > height && width > 3 * PLACE_WIDTH;
	struct outlet title = {OUTLET_KEEPS, .width = width - (has_place ? PLACE_WIDTH : 0)};

	add_wrapped(&title, grid->table->title);
	buffer_add_text(&title.text, grid->view.is_ticks ? " (times in ticks)" : "");
	buffer_add_text(&title.text, grid->table->rows.count ? "" : ": none");
	size_t lines = MAX(MIN(count_lines(buffer_bytes(&title.text)), height / 3), 1);
	struct bytes line;

	outline_fit(&grid->outline, height - MIN(height, lines + 1));
	outline_describe(&grid->outline, false, &title.text);
	buffer_add_text(&title.text,
			grid->outline.failed ? "  OUT OF MEMORY: rows are missing" : "");
	for (struct bytes rest = buffer_bytes(&title.text);
	     lines-- && bytes_next_line(&rest, &line);)
		area_add(area, LINE_BOLD, line);
	buffer_free(&title.text);
}

void grid_draw(struct grid *grid, struct area *area)
{
	struct outline *outline = &grid->outline;
	/* Scrolled sideways, it has room for more of its names and columns. */
	unsigned width = MAX(area->canvas->width, MARK_WIDTH + 1) + outline->shift -
			 (outline->is_tree ? MARK_WIDTH : 0);
	struct outlet rows = {OUTLET_KEEPS, .width = width};
	struct bytes rest, line;

	if (outline->has_changed || width != grid->view.width)
		make_view(grid, width);
	draw_title(grid, area);
	render_fitted_rows(&rows, &grid->view, outline->scroll, outline->room);
	rest = buffer_bytes(&rows.text);
	if (bytes_next_line(&rest, &line))
		outline_draw_head(outline, area, line);
	for (size_t place = outline->scroll; grid_row(grid, place) && bytes_next_line(&rest, &line);
	     place++)
		outline_draw(outline, area, place,
			     grid_row(grid, place)->is_faint ? LINE_DIM : LINE_PLAIN, line);
	buffer_free(&rows.text);
}

void grid_free(struct grid *grid)
{
	outline_free(&grid->outline);
	array_free(&grid->ordered);
	arena_free(&grid->arena);
	*grid = (struct grid){0};
}
