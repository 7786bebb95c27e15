/*
 * Finds the events that repeat an earlier one of their batch in all but time, as most do in a
 * storm. They then share its payload, so later steps look at a few bytes that are in the cache.
 */
#pragma once

#include "event/record.h"

#define REPEAT_SLOT_BITS 8

/* A zeroed one is empty. */
struct repeats {
	struct bytes recent[1 << REPEAT_SLOT_BITS];
	struct batch originals; /* the events that kept their own payloads */
};

/* Before each batch. */
void repeats_clear(struct repeats *repeats);
/* Of the batch's records from `first` on. False when out of memory. */
bool repeats_share(struct repeats *repeats, struct batch *batch, size_t first);
void repeats_free(struct repeats *repeats);
