/* Writes a snapshot as a trace that is complete by itself. */
#pragma once

#include "session/flight/incident.h"
#include "session/flight/window.h"

/*
 * All lanes begin and end together, and the names, symbols and mappings that they use come first.
 * `incident` may be NULL. The sink is left to be finished.
 */
int excerpt_write(struct snapshot *snapshot, const struct incident *incident, struct sink *sink,
		  uint64_t *events, struct error *err);
