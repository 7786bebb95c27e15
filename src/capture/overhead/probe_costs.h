/* What the kernel takes to reach a probe, by the kind of probe and the instruction under it. */
#pragma once

#include "capture/part.h"
#include "capture/setup/event_set.h"

/*
 * Adds the costs of the chosen events that are probes to the news, and their ids to `probes`.
 * False when out of memory.
 */
bool probe_costs_state(uint32_t event_ns, const struct event_set *chosen,
		       const struct part_context *context, struct map *probes);
