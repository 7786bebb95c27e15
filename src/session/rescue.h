/*
 * Events that `stop` or `extract` has taken from the kernel, and cannot write where they should go,
 * are saved in a spare folder.
 */
#pragma once

#include "session/destination.h"

/* Before any is taken: fails if events of so many bytes are not sure to fit anywhere. */
int rescue_check_room(const struct destination *destination, uint64_t size, struct error *err);
/*
 * Saves the destination's copy, and adds to `err` what has become of it. With the `name` of what
 * was started, a later `stop` finds it. Returns -1.
 */
int rescue(struct destination *destination, const char *name, struct error *err);
/* Moves what was rescued by this name to the destination. Returns 1, or 0 for none, or -1. */
int rescue_take_up(struct destination *destination, const char *name, uint64_t *events,
		   struct error *err);
