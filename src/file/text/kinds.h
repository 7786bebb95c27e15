/*
 * The kinds of event in a text. The first pass shows each one all its values; it then gets a format
 * that fits them, and the second pass lays values out by that format.
 */
#pragma once

#include "file/meta.h"
#include "file/text/head.h"
#include "file/text/known.h"

#define MAX_TEXT_KINDS 16384
/* With its strings once more as fields, such a text still fits __data_loc's 16 bits. */
#define MAX_EVENT_TEXT (16U << 10)
/* The field that keeps the text of an event that is not a known one. */
#define TEXT_FIELD "text"

struct column {
	struct bytes name;
	enum value_type type;
	size_t longest;
	uint8_t shapes; /* of TYPE_UNKNOWN: what its values have looked like */
	uint32_t offset, size;
};

struct kind {
	const char *system, *name;
	const struct known *known; /* NULL unless patterns parse it */
	const char *print;         /* NULL to have one made */
	bool is_seen;
	uint32_t id;
	uint32_t fixed_size;
	ARRAY(struct column) columns;
};

/* A zeroed one is empty. */
struct kinds {
	ARRAY(struct kind *) all;
	struct map by_name; /* keyed by the interned name's address */
	struct intern names;
};

/* Made if it is new. */
struct kind *kinds_get(struct kinds *kinds, struct bytes name, struct error *err);
/* NULL if absent. Values mostly come in the columns' order, so the search starts at `guess`. */
struct column *kind_column(const struct kind *kind, struct bytes name, size_t guess);
/* False when out of memory. */
bool kind_learn(struct kinds *kinds, struct kind *kind, const struct values *values);
/* Adds the format of each kind that was seen. */
int kinds_publish(struct kinds *kinds, struct meta *meta, struct error *err);
/* Appends the payload of a record. */
void kind_encode(const struct kind *kind, const struct head *head, const struct values *values,
		 struct buffer *out);
void kinds_free(struct kinds *kinds);

/* The text of the format file, once the columns are laid out. */
void kind_write_format(const struct kind *kind, struct buffer *out);
