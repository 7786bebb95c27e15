/* Which of a list's or a tree's nodes are on the screen: folds, the filter, and the cursor. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "cli/tui/canvas.h"

#define NO_NODE UINT32_MAX

struct outline_node {
	uint32_t parent;     /* an earlier one, or NO_NODE */
	uint32_t last_child; /* 0 for none */
	bool is_folded : 1;
	bool is_closing : 1; /* the end of its parent, with which it is shown */
	bool matches : 1, leads_to_match : 1, is_within_match : 1, is_shown : 1;
};

/* A zeroed one is empty. A filter keeps the nodes that match, and those above and below them. */
struct outline {
	ARRAY(struct outline_node) nodes;
	ARRAY(uint32_t) shown;
	size_t cursor, scroll; /* places in `shown` */
	size_t room;           /* for nodes, when it was last drawn */
	unsigned shift;        /* columns that are scrolled out to the left */
	struct buffer filter;  /* words that must all be there; one after a ! must not */
	bool is_tree;
	bool folds_new_nodes, follows_end;
	bool has_changed; /* `shown` has; for the owner to clear */
	bool failed;      /* memory ran out, so nodes are missing */
};

/* NULL when out of memory. Like all changes to nodes, it shows after outline_refresh(). */
struct outline_node *outline_add(struct outline *outline, uint32_t parent);
/* Each node is then to be given to outline_check(). */
void outline_set_filter(struct outline *outline, const char *filter);
/* Holds the filter against a node's text, and unfolds the way to a match. */
void outline_check(struct outline *outline, uint32_t node, const char *text);
/* The cursor stays with its node, or near it. */
void outline_refresh(struct outline *outline);

/* The node at the cursor, or NO_NODE. */
uint32_t outline_at(const struct outline *outline);
/* With a few lines above it in view. */
void outline_go_to(struct outline *outline, uint32_t node);
bool outline_can_fold(const struct outline *outline);
/* Moves, scrolls and folds. False for a key that does none of these. */
bool outline_press(struct outline *outline, int key);

/* For drawing: scrolls so that the cursor is among `room` lines. */
void outline_fit(struct outline *outline, size_t room);
/* Appends "  (21-40 of 1,234)" unless all are in view, and the filter. */
void outline_describe(const struct outline *outline, bool is_partial, struct buffer *out);
/* Draws the node at a place in `shown`, in a tree after a mark for its fold. */
void outline_draw(const struct outline *outline, struct area *area, size_t place,
		  enum line_style style, struct bytes text);
/* The same for the titles of columns. */
void outline_draw_head(const struct outline *outline, struct area *area, struct bytes text);
void outline_free(struct outline *outline);
