/* The text of recent rows of a listing. Most events repeat an earlier one in all but their time. */
#pragma once

#include "result/listing.h"
#include "stream/item.h"

struct row_cache;

struct row_cache *row_cache_new(void);
/* Appends the event's row if it is known. Names are compared by their addresses. */
bool row_cache_render(struct row_cache *cache, const struct listing_sink *sink,
		      const struct item *item, const char *comm, struct buffer *out);
/* After a miss, offers the row's text, whose time is at `time`. */
void row_cache_keep(struct row_cache *cache, const struct item *item, const char *comm,
		    struct bytes text, struct text_range time);
void row_cache_free(struct row_cache *cache);
