/*
 * Looks up the symbols of the places that stacks have shown. Reading a symbol table takes longer
 * than the rings last, so this runs beside the thread that empties them.
 */
#pragma once

#include "capture/perf/objects.h"

struct symbolizer {
	bool wants_variables; /* also store each object's variables, which name its locks */
	ARRAY(struct object *) waiting;
};

/* Takes over the objects' fresh places. No other thread may use `objects` meanwhile. */
bool symbolizer_collect(struct symbolizer *symbolizer, struct objects *objects);
/* Adds the symbols that `news` has not had before. Both are false when out of memory. */
bool symbolizer_run(struct symbolizer *symbolizer, struct meta *news);
void symbolizer_free(struct symbolizer *symbolizer);
