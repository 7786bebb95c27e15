/* The events that a word of the command line means. */
#pragma once

#include "model/model.h"

struct named_events {
	const struct format **items;
	size_t count, capacity;
};

/*
 * Adds the event of that name, or those of the USDT probe "PROVIDER:NAME". Such a probe has one for
 * each set of types among its places.
 */
void events_named(struct model *model, const char *name, struct named_events *found);
/* Adds all that belong to the probe which has that event or that name: its returns too. */
void events_of_probe(struct model *model, const char *name, struct named_events *found);
bool events_include(const struct named_events *events, const struct format *format);
/* Ends the run with an error that says that the trace has none of that name. */
__attribute__((noreturn)) void events_refuse(struct model *model, const char *name,
					     const char *advice);
