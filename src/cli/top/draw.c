/* Lays the board out as lines. */
#include "cli/top/board.h"

#include "base/escape.h"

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

static void draw_status(const struct board *board, struct area *area)
{
	CLEANUP(buffer_free) struct buffer line = {0};

	buffer_add_text(&line,
			board->is_paused || board_shows_details(board) ? "PAUSED  " : "ktr top  ");
	if (board->shown)
		describe_period(&line, board->subject, board->shown);
	else
		buffer_add_text(&line, "waiting for the first period");
	area_add(area, board->shown && board->shown->lost ? LINE_ALERT : LINE_PLAIN,
		 buffer_bytes(&line));
}

static void describe_table_keys(const struct board *board, struct buffer *out)
{
	const struct grid *grid = &board_page(board)->grid;

	if (grid->outline.shown.count)
		buffer_add_text(out, board_function(board) ? "  Enter callers" : "  Enter details");
	grid_describe_keys(grid, out);
	if (board->results.sections.count > 1 ||
	    (board->results.sections.count && board->results.sections.items->tables.count > 1))
		buffer_add_text(out, "  Tab table");
}

static void draw_keys(const struct board *board, struct canvas *canvas)
{
	CLEANUP(buffer_free) struct buffer line = {0};

	buffer_add_text(&line, "q quit  p pause");
	if (board_page(board)->function || board_shows_details(board))
		buffer_add_text(&line, "  Esc back");
	if (!board_shows_details(board))
		describe_table_keys(board, &line);
	canvas->draw(canvas->height - 1, LINE_BAR, buffer_bytes(&line));
}

/* Those that come first matter most. */
static void draw_notes(const struct board *board, const struct section *section, struct area *area)
{
	struct outlet outlet = {OUTLET_KEEPS, .width = area->canvas->width};
	struct section notes = {.notes = {section->notes.items, section->notes.count}};

	render_warnings_text(&outlet, &board->results);
	render_results_text(&outlet, &(struct results){{&notes, 1}});
	area_add_notes(area, buffer_bytes(&outlet.text));
	buffer_free(&outlet.text);
}

static void draw_absence(const struct board *board, struct area *area)
{
	CLEANUP(buffer_free) struct buffer line = {0};
	const char *absence = board->absence.message;

	escape_for_terminal(&line, (struct bytes){absence, strcspn(absence, "\n")});
	area_add(area, LINE_PLAIN, buffer_bytes(&line));
}

void board_draw(struct board *board, struct canvas *canvas)
{
	struct area area = {canvas, 0, MAX(canvas->height, 2) - 1};
	const struct section *section = board_section(board);
	struct grid *grid = &board_page(board)->grid;

	board->width = canvas->width;
	if (board->filter.label)
		prompt_draw(&board->filter, canvas);
	else
		draw_keys(board, canvas);
	draw_status(board, &area);
	if (section)
		draw_notes(board, section, &area);
	if (board_shows_details(board))
		textbox_draw(&board->details, &area, "The row in full", false);
	else if (grid->table)
		grid_draw(grid, &area);
	else
		draw_absence(board, &area);
}
