/* printf conversions as the kernel's vsnprintf() does them, which is not quite as libc does. */
#pragma once

#include "event/format.h"

#define MAX_WIDTH 4096
/* Printing stops once an event's text is this long. The kernel's own limit is a few pages. */
#define MAX_TEXT 65536

struct conversion {
	char letter;       /* 0 for none */
	char extension[8]; /* what follows %p */
	uint8_t size;      /* of an integer */
	bool is_signed;
	bool left, zero, plus, space, alternate;
	bool width_is_argument, precision_is_argument;
	int width, precision; /* -1 if absent */
};

/*
 * Takes literal text and the conversion after it off `format`. The last piece, and one that ends in
 * "%%", has no conversion. False at a conversion that the kernel does not have.
 */
bool conversion_next(struct bytes *format, struct abi abi, struct bytes *literal,
		     struct conversion *conversion);
/* For the values of `*`. */
void conversion_set_width(struct conversion *conversion, int width);
void conversion_set_precision(struct conversion *conversion, int precision);

/* For %d, %i, %u, %x, %X, %o and %c. */
void conversion_print_integer(const struct conversion *conversion, uint64_t value,
			      struct buffer *out);
/* Cuts and pads the text that `out` holds from `start` on, as %s does. */
void conversion_fit_text(const struct conversion *conversion, size_t start, struct buffer *out);
