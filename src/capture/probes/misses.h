/* Hits of kprobes that the kernel could not record. It keeps no such count for uprobes. */
#pragma once

#include "capture/probes/define.h"

/* Brings each event's `note.missed` up to date, and adds those that changed to the metadata. */
int read_misses(struct part_context *context, struct probe_events *events, struct error *err);
void warn_of_misses(const struct warnings *warnings, const struct probe_events *events);
