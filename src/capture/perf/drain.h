/* Takes the records out of all rings, in time order. */
#pragma once

#include "capture/perf/taps.h"

struct pending {
	uint64_t ts;
	struct ring *ring;
	struct bytes record;
};

/* Start one with `receive`, `context` and perhaps `settle`. */
struct drain {
	int (*receive)(void *context, const struct pending *next, struct error *err);
	void *context;
	/* Records stay in place until this is called: at the end, and when `receive` returns 1. */
	int (*settle)(void *context, struct error *err);
	ARRAY(struct pending) heap; /* each ring's oldest record */
};

/*
 * Takes all up to `now`, which the caller has just read. So when a stack is old enough to be taken,
 * the mappings that it ran in are in sight too, on whatever CPU they were made.
 */
int drain_until(struct drain *drain, struct taps *taps, uint64_t now, struct error *err);
void drain_free(struct drain *drain);
