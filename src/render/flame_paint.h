/* What a flame graph says of each frame: its colour, and the text of its tooltip. */
#pragma once

#include "render/flame.h"

enum paint {
	PAINT_USER,
	PAINT_KERNEL,
	PAINT_USER_OFF_CPU,
	PAINT_KERNEL_OFF_CPU,
	PAINT_NO_CODE,
	PAINT_UP,
	PAINT_NEW,
	PAINT_DOWN,
	PAINT_GONE,
	PAINT_NOISE,
	PAINT_COUNT,
};

struct colour {
	uint8_t red, green, blue;
};

enum paint paint_of(const struct flame *flame, const struct ktr_node *node);
/* `shade` is from 0 to 1. */
struct colour paint_shade(enum paint paint, double shade);
/* For the legend. NULL if it needs no entry. */
const char *paint_meaning(enum paint paint);
/* `node` is NULL for the legend. */
struct colour paint_colour(const struct flame *flame, enum paint paint,
			   const struct ktr_node *node);
/* These append plain text. The first line of a frame's is its label. */
void describe_frame(struct buffer *out, const struct flame *flame, const struct ktr_node *node);
void describe_flame(struct buffer *out, const struct flame *flame);
