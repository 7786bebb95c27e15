/* The event listing, rendered on several cores where the source allows. */
#pragma once

#include "result/listing.h"
#include "stream/stream.h"

/* Lists what the stream's selection holds, up to `limit` events (0 for all). */
int run_listing(struct stream *stream, struct listing_sink *sink, uint64_t limit, uint64_t *listed,
		struct error *err);
