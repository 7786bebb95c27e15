/* A line that is being typed, at the bottom of the screen. */
#pragma once

#include "base/buffer.h"
#include "cli/tui/canvas.h"

/* A zeroed one is closed. */
struct prompt {
	const char *label; /* NULL while it is closed */
	struct buffer text;
	size_t at;
};

enum prompt_outcome {
	PROMPT_MOVED,
	PROMPT_EDITED,
	PROMPT_ENTERED,   /* it is closed, and keeps its text */
	PROMPT_CANCELLED, /* it is closed, and empty */
};

/* `label` is not empty. */
void prompt_open(struct prompt *prompt, const char *label, struct bytes text);
enum prompt_outcome prompt_press(struct prompt *prompt, int key);
void prompt_draw(const struct prompt *prompt, struct canvas *canvas);
void prompt_free(struct prompt *prompt);
