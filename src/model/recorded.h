/* What a trace holds, and what it lacks. */
#pragma once

#include "model/model.h"

/* For a comma list of patterns, where "probes" stands for ktr's own. */
bool patterns_match(const struct meta *meta, const struct format *format, const char *patterns);
bool trace_has(const struct model *model, const char *patterns, bool has_been_read);
/* The event of a kprobe that a plugin's needs named, or NULL. */
const struct format *needed_probe(const struct meta *meta, const char *name);
/* Says that so many spans were left out. `what` is singular. */
const char *unpaired_note(struct arena *arena, const struct model *model, uint64_t count,
			  const char *what);
/* False if samples count something else than time, such as cache misses. */
bool samples_are_time(const struct model *model);
/* Whether each stands for as many as its period says, as a line of folded stacks does. */
bool samples_are_counted(const struct model *model);
