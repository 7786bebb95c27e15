/* Where rendered results go, and what that place can show. */
#pragma once

#include "base/buffer.h"

enum output_format {
	OUTPUT_TEXT,
	OUTPUT_JSON,
	OUTPUT_CSV,
};

#define OUTLET_CHUNK (128 << 10)
/* As an `fd`: the text is for the caller, so it stays however long it gets. */
#define OUTLET_KEEPS (-2)

struct outlet {
	int fd;
	enum output_format format;
	bool colour;
	bool is_one_line; /* JSON tables do not give each row a line */
	unsigned width;   /* of the terminal; 0 for none */
	struct buffer text;
	int write_error;
};

/* False once a write has failed. */
bool outlet_flush(struct outlet *outlet);
/* Adds finished text, and flushes if full. False once a write has failed. */
bool outlet_add(struct outlet *outlet, struct bytes text);
/* Flushes, frees, and reports the first failure. */
int outlet_finish(struct outlet *outlet, struct error *err);

static inline bool outlet_flush_if_full(struct outlet *outlet)
{
	return likely(outlet->text.size < OUTLET_CHUNK) ? !outlet->write_error
							: outlet_flush(outlet);
}

enum style {
	STYLE_PLAIN,
	STYLE_BOLD,
	STYLE_DIM,
	STYLE_ALERT,
	STYLE_BAR,
	STYLE_INTERRUPT,
};

void add_style(struct buffer *out, enum style style);
/* Does nothing without colour. */
void outlet_style(struct outlet *outlet, enum style style);
/* Text from a trace. */
void outlet_name(struct outlet *outlet, const char *name);

struct time_style {
	bool is_ticks;
	bool all_digits; /* nanoseconds, rather than rounded microseconds */
	uint64_t origin; /* the time that shows as 0 */
};

/* Seconds as the kernel shows them, padded to `width` digits before the point. */
void add_timestamp(struct buffer *out, uint64_t ts, struct time_style style, size_t width);
