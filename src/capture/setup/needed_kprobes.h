/* Kprobes that an analysis names among its needs. <ktr/plugin.h> gives their form. */
#pragma once

#include "capture/part.h"
#include "capture/setup/event_set.h"

/* Defines those that this kernel takes, and adds their events to `chosen`. */
int place_needed_kprobes(struct part_context *context, struct event_set *chosen, struct error *err);
