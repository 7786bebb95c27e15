/* One command's results, as panes of which one is in front; or an aside, such as the help. */
#pragma once

#include "cli/browse/child.h"
#include "cli/tui/grid.h"
#include "cli/tui/textbox.h"

enum pane_kind {
	PANE_TABLE,
	PANE_MENU,    /* a table too */
	PANE_FEED,    /* the listing or the call graph, as far as it has been read */
	PANE_SUMMARY, /* its lines have a struct summary_note */
	PANE_TEXT,    /* a line's note may be a function */
};

struct pane {
	enum pane_kind kind;
	const char *name, *title;
	const struct section *section; /* of a table */
	struct grid grid;
	struct textbox box;
	bool was_drawn;
};

/* Where a page's cursor is to start. */
struct landing {
	size_t row;          /* of the first table */
	bool has_span;       /* in a feed, where it dims the lines outside */
	uint64_t start, end; /* of the span */
};

struct page {
	struct words words; /* of an aside, those of the page below */
	bool is_aside;
	bool is_typed;      /* the user chose its selection */
	const char *weight; /* of an aside: that of its functions, or NULL */
	struct landing landing;
	ARRAY(struct pane *) panes;
	size_t front;

	struct child child;
	unsigned percent, rewinds;
	bool is_held;     /* by Ctrl-C, until a key asks for more */
	bool was_stopped; /* for good */
	int status;       /* of the child, once it has ended */
	struct buffer messages;

	struct arena arena;
	struct results results;
	struct buffer summary; /* the text above its tables */
	unsigned summary_width;

	struct map threads; /* of a feed: their open calls */
	uint32_t last_event;
	uint32_t landed; /* the first node within the span, counted from 1 */
	bool has_moved_to_landing;
};

static inline bool pane_is_grid(const struct pane *pane)
{
	return pane->kind == PANE_TABLE || pane->kind == PANE_MENU;
}

/* Whether it is the table of spans that `why` makes for the browser, and prints only on request. */
static inline bool is_list_of_explained(const struct section *section, const struct table *table)
{
	return table && !strcmp(section->name, "why") && !strcmp(table->name, "span");
}

struct outline *pane_outline(struct pane *pane);
void pane_filter(struct pane *pane, const char *filter);

/* NULL when out of memory, which its messages then say. */
struct pane *page_add_pane(struct page *page, enum pane_kind kind, const char *name,
			   const char *title);
/* NULL while it has none. */
struct pane *page_front(const struct page *page);
/* Whether it has work to do for what the user is looking at. */
bool page_is_busy(const struct page *page);
/* What that work waits for, as console_wait() takes it. */
int page_awaits(const struct page *page);
/* Does some of it, for a moment at most. */
void page_work(struct page *page);
void page_interrupt(struct page *page);
/* The command that gives the pane in front, in its order. */
void page_command(const struct page *page, struct words *words);
/* Appends its messages, and the notes on the pane in front. */
void page_notes(const struct page *page, struct outlet *outlet);
void page_free(struct page *page);

/* feed.c */
void feed_start_graph(struct page *page, struct bytes head);
void feed_add(struct page *page, struct bytes frame);
/* Shows what has been added. */
void feed_refresh(struct page *page, struct pane *feed);
/* Of a call that has ended, it has the duration. `function` lasts as a line does, and may be "". */
struct relayed_line feed_line(struct textbox *box, uint32_t node, const char **function);
void feed_free(struct page *page);

/* summary.c */
struct summary_note {
	size_t section;
	size_t row; /* SIZE_MAX for a line that is none */
};

/* To the first row of the next table, or of the one before. */
void summary_jump(struct textbox *box, bool goes_on);
/* Lays it out anew, if its width is another. */
void summary_fit(struct page *page, struct pane *pane, unsigned width);
