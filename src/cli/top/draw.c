/* Lays the board out as lines. The table itself is rendered as `ktr report` would. */
#include "cli/top/board.h"

#include "base/escape.h"
#include "render/table.h"

#define HEAD_LINES 3 /* the period, the table's title and its columns */
#define MOST_NOTES 3
#define LINES_FOR_NOTES 14 /* a lower screen has none */
#define MOST_ROWS 200      /* keeps a table's text within what an outlet holds */

struct board_drawing {
	struct board *board;
	const struct canvas *canvas;
	struct buffer line;
};

static void put_line(struct board_drawing *drawing, unsigned y, enum line_style style)
{
	drawing->canvas->draw(drawing->canvas->context, y, style, buffer_bytes(&drawing->line));
	drawing->line.size = 0;
}

void describe_period(struct buffer *out, const char *subject, const struct period *period)
{
	uint64_t length = period->to - period->from;

	escape_for_terminal(out, bytes_of(subject));
	buffer_printf(out, ", %.1f s to %.1f s: %s event%s",
		      (double)(period->since_start - length) / NS_PER_S,
		      (double)period->since_start / NS_PER_S, show_count(period->events).text,
		      plural(period->events));
	if (period->lost)
		buffer_printf(out, ", %s LOST", show_count(period->lost).text);
}

static void draw_status(struct board_drawing *drawing)
{
	const struct board *board = drawing->board;

	buffer_add_text(&drawing->line, board->is_paused || board_page(board)->shows_stack
						? "PAUSED  "
						: "ktr top  ");
	if (board->shown)
		describe_period(&drawing->line, board->subject, board->shown);
	else
		buffer_add_text(&drawing->line, "waiting for the first period");
	put_line(drawing, 0, board->shown && board->shown->lost ? LINE_ALERT : LINE_PLAIN);
}

static void draw_keys(struct board_drawing *drawing)
{
	const struct board *board = drawing->board;
	const struct page *page = board_page(board);

	buffer_add_text(&drawing->line, "q quit  p pause");
	if (page->function || page->shows_stack)
		buffer_add_text(&drawing->line, "  Esc back");
	if (board_can_open(board))
		buffer_add_text(&drawing->line, "  Enter callers");
	if (board_sort_column(board) >= 0)
		buffer_add_text(&drawing->line, "  ←→ sort  r reverse");
	if (board->results.sections.count > 1 ||
	    (board->results.sections.count && board->results.sections.items->tables.count > 1))
		buffer_add_text(&drawing->line, "  Tab table");
	put_line(drawing, drawing->canvas->height - 1, LINE_BAR);
}

/* Returns the first line that they take. Those that come first matter most. */
static unsigned draw_notes(struct board_drawing *drawing, const struct section *section)
{
	unsigned bottom = drawing->canvas->height - 1, lines = 0;
	struct outlet outlet = {.fd = -1, .width = drawing->canvas->width};
	struct section notes = {.notes = {section->notes.items, section->notes.count}};
	struct bytes rest, line;

	if (drawing->canvas->height >= LINES_FOR_NOTES) {
		render_warnings_text(&outlet, &drawing->board->results);
		render_results_text(&outlet, &(struct results){{&notes, 1}});
	}
	for (rest = buffer_bytes(&outlet.text);
	     lines < MOST_NOTES && bytes_next_line(&rest, &line);)
		lines++;
	rest = buffer_bytes(&outlet.text);
	for (unsigned y = bottom - lines; y < bottom && bytes_next_line(&rest, &line); y++)
		drawing->canvas->draw(drawing->canvas->context, y, LINE_DIM, line);
	buffer_free(&outlet.text);
	return bottom - lines;
}

static void scroll_to_cursor(struct page *page, size_t rows, size_t room)
{
	page->scroll = MIN(page->scroll, rows - MIN(rows, room));
	page->scroll = MIN(page->scroll, page->cursor);
	if (page->cursor >= page->scroll + room)
		page->scroll = page->cursor + 1 - room;
}

/* The rows that are in view, with a mark on the column that they are sorted by. */
static void render_window(struct outlet *outlet, const struct board *board, struct table window)
{
	const struct page *page = board_page(board);
	size_t first = page->shows_stack ? page->cursor : page->scroll;
	AUTO(free) struct ktr_column *columns = calloc(window.columns.count, sizeof(*columns));
	int sorted = board_sort_column(board);
	char title[64];

	if (!columns)
		return;
	window.columns.items =
		memcpy(columns, window.columns.items, window.columns.count * sizeof(*columns));
	if (sorted >= 0) {
		snprintf(title, sizeof(title), "%s%s", columns[sorted].title,
			 page->is_reversed ? "^" : "*");
		columns[sorted].title = title;
		columns[sorted].flags &= ~(KTR_WIDE | KTR_EXTRA_WIDE | KTR_HIDDEN);
	}
	window.rows.count = MIN(window.rows.count, first + (page->shows_stack ? 1 : board->room));
	/* A tree's branches can only be drawn from its root. */
	if (first && !window.is_nested) {
		window.rows.items += first;
		window.rows.count -= first;
	}
	window.text_limit = 0;
	window.is_glance = !page->shows_stack;
	render_table_text(outlet, &window, false);
}

static size_t lines_hidden_after(unsigned y, const struct page *page, const struct table *table)
{
	if (y == HEAD_LINES)
		return page->stack_scroll;
	return y == HEAD_LINES - 1 && table->is_nested ? page->scroll : 0;
}

static void draw_table(struct board_drawing *drawing, const struct table *table, unsigned bottom)
{
	struct board *board = drawing->board;
	struct page *page = board_page(board);
	struct outlet outlet = {.fd = -1, .width = drawing->canvas->width};
	size_t count = table->rows.count;
	struct bytes rest, line;

	board->room = MIN(bottom > HEAD_LINES ? bottom - HEAD_LINES : 1, MOST_ROWS);
	scroll_to_cursor(page, count, board->room);
	render_window(&outlet, board, *table);
	rest = buffer_bytes(&outlet.text);

	size_t lines = 0;

	for (struct bytes all = rest; bytes_next_line(&all, &line);)
		lines++;
	page->stack_scroll = MIN(page->stack_scroll, lines - MIN(lines, bottom - 1));
	for (unsigned y = 1; y < bottom && bytes_next_line(&rest, &line); y++) {
		size_t cursor_y =
			HEAD_LINES + (page->shows_stack ? 0 : page->cursor - page->scroll);

		buffer_add(&drawing->line, line.data, line.size);
		if (y == 1 && count > board->room && !page->shows_stack)
			buffer_printf(&drawing->line, "  (%zu-%zu of %s)", page->scroll + 1,
				      page->scroll + board->room, show_count(count).text);
		put_line(drawing, y,
			 y < HEAD_LINES  ? LINE_BOLD
			 : y == cursor_y ? LINE_BAR
					 : LINE_PLAIN);
		for (size_t skip = lines_hidden_after(y, page, table); skip; skip--)
			bytes_next_line(&rest, &line);
	}
	buffer_free(&outlet.text);
}

void board_draw(struct board *board, const struct canvas *canvas)
{
	struct board_drawing drawing = {board, canvas};
	const struct section *section = NULL;
	const struct table *table = board_table(board, &section);
	const char *absence = board->absence.message;

	draw_status(&drawing);
	if (canvas->height > HEAD_LINES) {
		unsigned bottom = section ? draw_notes(&drawing, section) : canvas->height - 1;

		escape_for_terminal(&drawing.line, (struct bytes){absence, strcspn(absence, "\n")});
		if (table)
			draw_table(&drawing, table, bottom);
		else
			put_line(&drawing, 1, LINE_PLAIN);
		draw_keys(&drawing);
	}
	buffer_free(&drawing.line);
}
