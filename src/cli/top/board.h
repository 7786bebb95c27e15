/* What top's screen shows, and what its keys do to that. It knows nothing of the terminal. */
#pragma once

#include "engine/periods.h"

enum board_key {
	BOARD_NOTHING,
	BOARD_UP,
	BOARD_DOWN,
	BOARD_PAGE_UP,
	BOARD_PAGE_DOWN,
	BOARD_FIRST,
	BOARD_LAST,
	BOARD_SORT_LEFT,
	BOARD_SORT_RIGHT,
	BOARD_REVERSE,
	BOARD_NEXT_TABLE,
	BOARD_PREVIOUS_TABLE,
	BOARD_PAUSE,
	BOARD_OPEN,
	BOARD_BACK,
};

/* The views' own tables, or those of a function's callers. */
struct page {
	char *function; /* NULL for the views' */
	size_t table;
	int sort_column; /* -1 for the table's own order */
	bool is_reversed;
	size_t cursor, scroll;
	uint64_t followed; /* a hash of the row that the cursor stays with; 0 for none */
	bool shows_stack;  /* of that row, and nothing else */
	size_t stack_scroll;
};

struct board {
	const char *subject;
	struct period *shown, *newer; /* `newer` waits for the end of a pause */
	bool is_paused;
	ARRAY(struct page) pages; /* the last one is in front */
	struct results results;   /* of that page */
	struct error absence;     /* why there are none */
	size_t room;              /* for rows, when it was last drawn */
};

enum line_style {
	LINE_PLAIN,
	LINE_BOLD,
	LINE_DIM,
	LINE_BAR, /* reversed, across the whole width */
	LINE_ALERT,
};

struct canvas {
	unsigned width, height;
	/* `text` is escaped UTF-8, and may be too wide. */
	void (*draw)(void *context, unsigned y, enum line_style style, struct bytes text);
	void *context;
};

/* False when out of memory. */
bool board_init(struct board *board, const char *subject);
/* Takes the period over. */
void board_take(struct board *board, struct period *period);
void board_press(struct board *board, enum board_key key);
void board_draw(struct board *board, const struct canvas *canvas);
void board_free(struct board *board);

/* One line, without a newline: whom it covers, when, and how many events came or were lost. */
void describe_period(struct buffer *out, const char *subject, const struct period *period);

/* For drawing. The table is NULL if there is none, and else in the page's order. */
struct page *board_page(const struct board *board);
struct table *board_table(const struct board *board, const struct section **section);
int board_sort_column(const struct board *board);
bool board_can_open(const struct board *board);
