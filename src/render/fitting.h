/* Names and sentences, made to fit a width. */
#pragma once

#include "render/outlet.h"

#define WIDTH_WITHOUT_TERMINAL 132

static inline size_t outlet_room(const struct outlet *outlet)
{
	return outlet->width ? outlet->width : WIDTH_WITHOUT_TERMINAL;
}

/* How much of a text fits in so many columns. A first character always does, unless they are 0. */
size_t bytes_of_columns(struct bytes text, size_t columns);
/* Half a character of double width becomes a space. */
void add_from_column(struct buffer *out, struct bytes text, size_t column);
/* `text` has been escaped. It loses its middle, as both ends of a long name tell more. */
void add_shortened(struct buffer *out, struct bytes text, size_t width);
/* Turns template arguments into "<…>", the innermost first, until it fits or none is left. */
void fold_name(struct buffer *name, size_t width);
/* Escapes a sentence and breaks it at spaces, with no newline at its end. */
void add_wrapped(struct outlet *outlet, const char *text);
