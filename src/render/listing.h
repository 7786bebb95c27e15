/* The event listing as text, JSON Lines or CSV. */
#pragma once

#include "render/outlet.h"
#include "result/listing.h"

struct listing_style {
	struct time_style time;
	bool show_flags;
	bool raw;
	bool shows_steps;
};

struct listing_renderer {
	struct listing_sink sink;
	struct outlet *outlet;
	struct listing_style style;
};

/* Writes the header, if the outlet's format has one. */
void listing_renderer_init(struct listing_renderer *renderer, struct outlet *outlet,
			   struct listing_style style);

/* "comm-pid", with the name right-aligned and the pid left-aligned. */
void add_task_column(struct buffer *out, struct bytes comm, int32_t pid);
/* "CPU:1 [LOST 42 EVENTS]", without a newline. */
void add_loss_text(struct buffer *out, const struct listing_row *row, bool colour);
