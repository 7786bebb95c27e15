#include "cli/top/board.h"

#include <xxhash.h>

struct page *board_page(const struct board *board)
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

struct table *board_table(const struct board *board, const struct section **found)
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

static int column_of_type(const struct table *table, enum ktr_type type)
{
	array_each (column, &table->columns)
		if (column->type == type)
			return (int)(column - table->columns.items);
	return -1;
}

int board_sort_column(const struct board *board)
{
	const struct table *table = board_table(board, NULL);
	int chosen = board_page(board)->sort_column;

	if (!table || table->is_nested)
		return -1;
	if (chosen >= 0 && (size_t)chosen < table->columns.count)
		return chosen;
	array_each (column, &table->columns)
		if (column->flags & KTR_SORTS)
			chosen = (int)(column - table->columns.items);
	return (size_t)chosen < table->columns.count ? chosen : -1;
}

/* By what a row is about, and not by its figures. */
static uint64_t hash_row(const struct table *table, size_t row)
{
	uint64_t hash = 0;

	for (size_t i = 0; i < table->columns.count; i++) {
		const struct cell *cell = &table->rows.items[row].cells[i];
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

static void reverse_rows(struct table *table)
{
	struct table_row *rows = table->rows.items;

	for (size_t low = 0, high = table->rows.count; low + 1 < high; low++, high--) {
		struct table_row row = rows[low];

		rows[low] = rows[high - 1];
		rows[high - 1] = row;
	}
}

static void arrange(struct board *board)
{
	struct page *page = board_page(board);
	struct table *table = board_table(board, NULL);
	int column = board_sort_column(board);

	if (!table)
		return;
	if (column >= 0)
		table_sort(table, column, page->sort_column < 0);
	if (column >= 0 && page->is_reversed)
		reverse_rows(table);
	for (size_t row = 0; page->followed && row < table->rows.count; row++) {
		if (hash_row(table, row) == page->followed) {
			page->cursor = row;
			return;
		}
	}
	page->cursor = MIN(page->cursor, MAX(table->rows.count, 1) - 1);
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
	return array_add(&board->pages, (struct page){.sort_column = -1});
}

static void show_newer(struct board *board)
{
	/* The row of a stack that is being read may not be in the next period. */
	if (!board->newer || (board->shown && (board->is_paused || board_page(board)->shows_stack)))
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

static void move_cursor(struct board *board, long rows)
{
	struct page *page = board_page(board);
	const struct table *table = board_table(board, NULL);

	if (page->shows_stack) {
		page->stack_scroll = MAX((long)page->stack_scroll + rows, 0);
		return;
	}
	if (!table || !table->rows.count)
		return;
	page->cursor = MAX(MIN((long)page->cursor + rows, (long)table->rows.count - 1), 0);
	/* At the top, it stays at the top. */
	page->followed = page->cursor ? hash_row(table, page->cursor) : 0;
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

static void reorder(struct board *board, int column, bool is_reversed)
{
	struct page *page = board_page(board);

	*page = (struct page){page->function, page->table, column, is_reversed};
	arrange(board);
}

static void move_sort(struct board *board, int step)
{
	const struct table *table = board_table(board, NULL);
	int count = table && !table->is_nested ? (int)table->columns.count : 0;
	int column = board_sort_column(board);

	for (int tried = 0; tried < count; tried++) {
		column = column < 0 ? 0 : (column + step + count) % count;
		if (can_sort_by(table, column)) {
			reorder(board, column, false);
			return;
		}
	}
}

static void switch_table(struct board *board, int step)
{
	size_t count = MAX(count_tables(board), 1);

	board_page(board)->table = (board_page(board)->table + count + step) % count;
	reorder(board, -1, false);
}

static const struct cell *cell_at_cursor(const struct board *board, int column)
{
	const struct table *table = board_table(board, NULL);
	size_t row = board_page(board)->cursor;

	if (column < 0 || row >= table->rows.count || table->rows.items[row].cells[column].is_null)
		return NULL;
	return &table->rows.items[row].cells[column];
}

static const char *function_at_cursor(const struct board *board)
{
	const struct table *table = board_table(board, NULL);
	int column =
		table && period_has_stacks(board->shown) ? table_find_column(table, "label") : -1;

	if (column < 0 || !strstr("FUNCTION CALLER CALLEE", table->columns.items[column].title) ||
	    table->columns.items[column].flags & KTR_HIDDEN ||
	    table->columns.items[column].type != KTR_TEXT)
		return NULL;
	const struct cell *label = cell_at_cursor(board, column);

	/* "[self]" and its like are no functions. */
	return label && cell_at_cursor(board, table_find_column(table, "object")) ? label->text
										  : NULL;
}

static bool has_stack_at_cursor(const struct board *board)
{
	const struct table *table = board_table(board, NULL);
	const struct cell *stack =
		table ? cell_at_cursor(board, column_of_type(table, KTR_STACK)) : NULL;

	return stack && stack->frame_count;
}

bool board_can_open(const struct board *board)
{
	return !board_page(board)->shows_stack &&
	       (function_at_cursor(board) || has_stack_at_cursor(board));
}

static void open_row(struct board *board)
{
	const char *function = function_at_cursor(board);
	char *copy = function ? strdup(function) : NULL;

	if (!function)
		board_page(board)->shows_stack = has_stack_at_cursor(board);
	else if (copy && array_add(&board->pages, (struct page){copy, .sort_column = -1}))
		fill(board);
	else
		free(copy);
}

static void go_back(struct board *board)
{
	struct page *page = board_page(board);

	if (page->shows_stack) {
		page->shows_stack = false;
		page->stack_scroll = 0;
	} else if (page->function) {
		free(page->function);
		board->pages.count--;
		fill(board);
	}
}

void board_press(struct board *board, enum board_key key)
{
	struct page *page = board_page(board);
	long screenful = (long)MAX(board->room, 1);

	if (key == BOARD_UP || key == BOARD_DOWN)
		move_cursor(board, key == BOARD_UP ? -1 : 1);
	else if (key == BOARD_PAGE_UP || key == BOARD_PAGE_DOWN)
		move_cursor(board, key == BOARD_PAGE_UP ? -screenful : screenful);
	else if (key == BOARD_FIRST || key == BOARD_LAST)
		move_cursor(board, key == BOARD_FIRST ? -INT32_MAX / 2 : INT32_MAX / 2);
	else if (key == BOARD_SORT_LEFT || key == BOARD_SORT_RIGHT)
		move_sort(board, key == BOARD_SORT_LEFT ? -1 : 1);
	else if (key == BOARD_REVERSE)
		reorder(board, page->sort_column, !page->is_reversed);
	else if (key == BOARD_NEXT_TABLE || key == BOARD_PREVIOUS_TABLE)
		switch_table(board, key == BOARD_NEXT_TABLE ? 1 : -1);
	else if (key == BOARD_PAUSE)
		board->is_paused = !board->is_paused;
	else if (key == BOARD_OPEN)
		open_row(board);
	else if (key == BOARD_BACK)
		go_back(board);
	show_newer(board);
}

void board_free(struct board *board)
{
	period_free(take(board->shown));
	period_free(take(board->newer));
	array_each (page, &board->pages)
		free(page->function);
	array_free(&board->pages);
}
