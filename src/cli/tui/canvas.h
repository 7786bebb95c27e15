/* All that a widget knows of the terminal: lines to draw on, and keys. */
#pragma once

#include "base/bytes.h"

#define CONTROL(letter) ((letter)&0x1f)

/* Any other key is its byte. */
enum {
	PRESS_TAB = '\t',
	PRESS_ENTER = '\n',
	PRESS_ESCAPE = 27,
	PRESS_ERASE = 127,
	PRESS_UP = 256,
	PRESS_DOWN,
	PRESS_LEFT,
	PRESS_RIGHT,
	PRESS_PAGE_UP,
	PRESS_PAGE_DOWN,
	PRESS_HOME,
	PRESS_END,
	PRESS_DELETE,
	PRESS_BACK_TAB,
	PRESS_LAST = PRESS_BACK_TAB,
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
	void (*draw)(unsigned y, enum line_style style, struct bytes text);
	unsigned caret; /* where the last line has the terminal's cursor; 0 for nowhere */
};

/* The lines that are still free, from `top` to just above `bottom`. */
struct area {
	struct canvas *canvas;
	unsigned top, bottom;
};

static inline unsigned area_height(const struct area *area)
{
	return area->bottom > area->top ? area->bottom - area->top : 0;
}

size_t count_lines(struct bytes text);
/* Draws a line at its top, if it has room. */
void area_add(struct area *area, enum line_style style, struct bytes text);
/* Draws the first few lines of a text at its bottom. False if some are left out. */
bool area_add_notes(struct area *area, struct bytes text);
