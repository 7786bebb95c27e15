/* What top's screen shows, and what its keys do to that. It knows nothing of the terminal. */
#pragma once

#include "cli/tui/grid.h"
#include "cli/tui/prompt.h"
#include "cli/tui/textbox.h"
#include "engine/periods.h"

/* The views' own tables, or those of a function's callers. */
struct board_page {
	char *function; /* NULL for the views' */
	size_t table;
	struct grid grid;
	uint64_t followed; /* a hash of the row that the cursor stays with; 0 for none */
};

struct board {
	const char *subject;
	struct period *shown, *newer; /* `newer` waits for the end of a pause */
	bool is_paused, has_quit;
	ARRAY(struct board_page) pages; /* the last one is in front */
	struct results results;         /* of that page */
	struct error absence;           /* why there are none */
	struct textbox details;         /* of a row; if it has any lines, they cover the page */
	struct prompt filter;
	unsigned width; /* when it was last drawn */
};

/* False when out of memory. */
bool board_init(struct board *board, const char *subject);
/* Takes the period over. */
void board_take(struct board *board, struct period *period);
void board_press(struct board *board, int key);
void board_draw(struct board *board, struct canvas *canvas);
void board_free(struct board *board);

/* One line, without a newline: whom it covers, when, and how many events came or were lost. */
void describe_period(struct buffer *out, const char *subject, const struct period *period);

/* For drawing. The section is that of the table in front, or NULL. */
struct board_page *board_page(const struct board *board);
const struct section *board_section(const struct board *board);
bool board_shows_details(const struct board *board);
/* The function at the cursor, if its callers can be shown. */
const char *board_function(const struct board *board);
