/* Lines of text on the screen, which filter and fold. Past a megabyte, they lie in a scratch file.
 */
#pragma once

#include "cli/tui/outline.h"

struct textbox_line {
	enum line_style style;
	struct bytes text; /* escaped */
	struct bytes note; /* the owner's, and not aligned */
};

/* A zeroed one is empty. */
struct textbox {
	struct outline outline;
	struct buffer head; /* the titles of its columns, if it has any */
	/* Appends what stands for a folded line, in place of its text. May be NULL. */
	void (*show_folded)(struct textbox *box, uint32_t node, struct buffer *out);
	int error; /* an errno, once it could not keep or find a line */

	ARRAY(uint64_t) ends; /* of each line's record */
	int fd;               /* once some are written */
	uint64_t written;     /* those of `fresh` follow */
	struct buffer fresh, record;
	size_t checked; /* against the filter */
};

/* NULL after an error. It shows after textbox_refresh(). */
struct outline_node *textbox_add(struct textbox *box, uint32_t parent, struct textbox_line line);
/* Adds each line of an escaped text. */
void textbox_add_text(struct textbox *box, enum line_style style, struct bytes text,
		      struct bytes note);
/* Valid until the next call. */
struct textbox_line textbox_get(struct textbox *box, uint32_t node);
/* Goes on with the filter, for a moment at most. */
void textbox_refresh(struct textbox *box);
/* Whether the filter has lines left to see. */
bool textbox_is_behind(const struct textbox *box);
void textbox_filter(struct textbox *box, const char *filter);
/* False for a key that is not one of its own. */
bool textbox_press(struct textbox *box, int key);
/* With `is_partial`, more lines are still to come. */
void textbox_draw(struct textbox *box, struct area *area, const char *title, bool is_partial);
void textbox_free(struct textbox *box);
