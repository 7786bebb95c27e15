#include "cli/top/board.h"

#include <xxhash.h>

#include "cli/tui/details.h"

struct board_page *board_page(const struct board *board)
{
	return &board->pages.items[board->pages.count - 1];
}

static size_t count_tables(const struct board *board)
{
	size_t count = 0;

	array_each (section, &board->results.sections)
		count += section->tables.count;
	return count;
}

static struct table *find_table(const struct board *board, const struct section **found)
{
	size_t count = count_tables(board), index = count ? board_page(board)->table % count : 0;

	array_each (section, &board->results.sections) {
		if (found)
			*found = section;
		if (index < section->tables.count)
			return section->tables.items[index];
		index -= section->tables.count;
	}
	return NULL;
}

const struct section *board_section(const struct board *board)
{
	const struct section *section = NULL;

	find_table(board, &section);
	return section;
}

bool board_shows_details(const struct board *board)
{
	return board->details.outline.nodes.count;
}

/* By what a row is about, and not by its figures. */
static uint64_t hash_row(const struct table *table, const struct table_row *row)
{
	uint64_t hash = 0;

	for (size_t i = 0; i < table->columns.count; i++) {
		const struct cell *cell = &row->cells[i];
		enum ktr_type type = table->columns.items[i].type;

		if (cell->is_null)
			continue;
		if (type == KTR_TEXT && !(table->columns.items[i].flags & KTR_WIDE))
			hash = XXH64(cell->text, strlen(cell->text), hash);
		if (type == KTR_INTEGER)
			hash = XXH64(&cell->number, sizeof(cell->number), hash);
		for (size_t frame = 0; type == KTR_STACK && frame < cell->frame_count; frame++)
			hash = XXH64(cell->frames[frame], strlen(cell->frames[frame]), hash);
	}
	return hash;
}

static void arrange(struct board *board)
{
	struct board_page *page = board_page(board);
	struct grid *grid = &page->grid;

	grid_show(grid, find_table(board, NULL), board->results.is_ticks);
	for (size_t place = 0; page->followed && grid_row(grid, place); place++) {
		if (hash_row(grid->table, grid_row(grid, place)) == page->followed) {
			grid->outline.cursor = place;
			return;
		}
	}
}

static void fill(struct board *board)
{
	const char *function = board_page(board)->function;

	board->results = (struct results){0};
	board->absence.message[0] = '\0';
	if (board->shown && !function)
		board->results = board->shown->results;
	else if (board->shown)
		period_callers(board->shown, function, &board->results, &board->absence);
	arrange(board);
}

bool board_init(struct board *board, const char *subject)
{
	*board = (struct board){subject};
	return array_add(&board->pages, (struct board_page){0});
}

static void show_newer(struct board *board)
{
	if (!board->newer || (board->shown && (board->is_paused || board_shows_details(board))))
		return;
	period_free(board->shown);
	board->shown = take(board->newer);
	fill(board);
}

void board_take(struct board *board, struct period *period)
{
	period_free(board->newer);
	board->newer = period;
	show_newer(board);
}

static const struct table_row *row_at_cursor(const struct board *board)
{
	const struct grid *grid = &board_page(board)->grid;

	return grid_row(grid, grid->outline.cursor);
}

/* At the top, the cursor stays at the top. */
static void follow_cursor(struct board *board)
{
	struct board_page *page = board_page(board);
	const struct table_row *row = row_at_cursor(board);

	page->followed = row && page->grid.outline.cursor ? hash_row(page->grid.table, row) : 0;
}

static void switch_table(struct board *board, int step)
{
	struct board_page *page = board_page(board);
	size_t count = MAX(count_tables(board), 1);

	grid_free(&page->grid);
	*page = (struct board_page){page->function, (page->table + count + step) % count};
	arrange(board);
}

const char *board_function(const struct board *board)
{
	const struct table_row *row = row_at_cursor(board);

	return row && period_has_stacks(board->shown)
		       ? row_profiled_function(board_page(board)->grid.table, row)
		       : NULL;
}

static void open_row(struct board *board, bool wants_details)
{
	const char *function = wants_details ? NULL : board_function(board);
	char *copy = function ? strdup(function) : NULL;

	if (!function && row_at_cursor(board))
		row_add_details(&board->details, board_page(board)->grid.table,
				row_at_cursor(board), board->results.is_ticks, board->width);
	else if (copy && array_add(&board->pages, (struct board_page){copy}))
		fill(board);
	else
		free(copy);
}

static void free_page(struct board_page *page)
{
	free(page->function);
	grid_free(&page->grid);
}

static void go_back(struct board *board)
{
	struct board_page *page = board_page(board);

	if (board_shows_details(board)) {
		textbox_free(&board->details);
	} else if (page->grid.outline.filter.size) {
		grid_filter(&page->grid, "");
	} else if (page->function) {
		free_page(page);
		board->pages.count--;
		fill(board);
	}
}

static void press_on_table(struct board *board, int key)
{
	struct grid *grid = &board_page(board)->grid;

	if (key == PRESS_TAB || key == PRESS_BACK_TAB)
		switch_table(board, key == PRESS_TAB ? 1 : -1);
	else if (key == PRESS_ENTER || key == 'c' || key == 'i')
		open_row(board, key == 'i');
	else if (key == '/')
		prompt_open(&board->filter, "/", buffer_bytes(&grid->outline.filter));
	else if (grid_press(grid, key == 's' ? PRESS_RIGHT : key))
		follow_cursor(board);
}

void board_press(struct board *board, int key)
{
	if (board->filter.label) {
		if (prompt_press(&board->filter, key) != PROMPT_MOVED)
			grid_filter(&board_page(board)->grid, buffer_text(&board->filter.text));
		follow_cursor(board);
	} else if (key == 'q') {
		board->has_quit = true;
	} else if (key == 'p' || key == ' ') {
		board->is_paused = !board->is_paused;
	} else if (key == PRESS_ESCAPE || key == PRESS_ERASE) {
		go_back(board);
	} else if (board_shows_details(board)) {
		textbox_press(&board->details, key);
	} else {
		press_on_table(board, key);
	}
	show_newer(board);
}

void board_free(struct board *board)
{
	period_free(take(board->shown));
	period_free(take(board->newer));
	array_each (page, &board->pages)
		free_page(page);
	array_free(&board->pages);
	textbox_free(&board->details);
	prompt_free(&board->filter);
}
