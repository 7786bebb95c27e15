/* The result of a query as text, JSON or CSV. Rows are written as they come. */
#pragma once

#include "base/array.h"
#include "base/intern.h"
#include "render/outlet.h"
#include "result/columns.h"

/* Start one as {outlet, open, names, count}. The names must last. */
struct rows_renderer {
	struct outlet *outlet; /* until `open`, only its format is used */
	/* Called just before the first output, which for text may be long after the first row. */
	void (*open)(struct rows_renderer *renderer);
	char *const *names;
	size_t columns;
	bool is_ticks;

	bool has_failed; /* for want of memory */
	uint64_t rows;
	ARRAY(struct typed_datum) held; /* text is aligned, some thousand rows at a time */
	struct intern texts;
	size_t held_bytes;
};

/* In JSON, this opens the document and its `tables`. */
void rows_start(struct rows_renderer *renderer);
/* False once nothing more can be written. */
bool rows_add(struct rows_renderer *renderer, const struct typed_datum *values);
/* In JSON, this leaves the document open for further members. */
void rows_finish(struct rows_renderer *renderer);
void rows_free(struct rows_renderer *renderer);
