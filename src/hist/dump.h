/* An event's `hist` file: the text in which the kernel gives its tables. Fails through the arena.
 */
#pragma once

#include "hist/design.h"

#define MOST_DUMP_NUMBERS 12
/* The kernel pads a text to this, so whatever lies within is no delimiter. */
#define DUMP_TEXT_WIDTH 50

struct dump_key {
	const char *name; /* as it is printed; may be NULL unless it follows a text */
	size_t width;     /* the least that its value takes */
};

struct dump_entry {
	const char *keys[MOST_HIST_KEYS];
	uint64_t numbers[MOST_DUMP_NUMBERS]; /* the hits, the sums, then what actions have kept */
};

struct dump {
	ARRAY(struct dump_entry) entries;
	uint64_t hits, dropped;
};

const char *dump_fetch(struct arena *arena, const struct design *design, const char *event);
/* The table whose trigger holds `marker`. With no keys, only its totals. */
struct dump dump_parse(struct arena *arena, const char *text, const char *marker,
		       const struct dump_key *keys, size_t key_count);
