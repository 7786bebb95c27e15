/* Notes or warnings about rows. A thousand traces may give the same one, which is said once. */
#pragma once

#include "base/array.h"
#include "base/intern.h"
#include "base/map.h"

struct trace;

/* A zeroed one is empty. */
struct notes {
	ARRAY(struct note *) in_order;
	struct map by_text;
	struct intern texts;
};

/* These are false when out of memory. `trace` may be NULL. */
bool notes_add(struct notes *notes, const struct trace *trace, const char *text);
bool notes_word(const struct notes *notes, bool names_files, struct strings *lines);
/* Leaves it empty. */
void notes_free(struct notes *notes);
