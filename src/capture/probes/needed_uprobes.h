/* Uprobes that an analysis names among its needs. <ktr/plugin.h> gives their form. */
#pragma once

#include "capture/part.h"
#include "capture/setup/event_set.h"

/* Defines them in whichever of the traced programs' binaries have the functions. */
int place_needed_uprobes(struct part_context *context, const struct part_targets *targets,
			 struct event_set *chosen, struct error *err);
