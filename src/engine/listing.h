/* Turns the items of a stream into rows of the listing. */
#pragma once

#include "result/listing.h"
#include "stream/print/printer.h"
#include "stream/stream.h"

struct lister {
	struct meta *meta;
	struct printer *printer;
	struct buffer text;
	ARRAY(struct named_value) values;
	ARRAY(uint64_t) numbers;
};

int lister_init(struct lister *lister, struct meta *meta, struct error *err);
/* The row lasts until the next call. False when out of memory. */
bool lister_describe(struct lister *lister, const struct item *item, enum listing_detail detail,
		     struct listing_row *row);
void lister_free(struct lister *lister);

/* Lists what the stream's selection holds, up to `limit` events (0 for all). */
int run_listing(struct stream *stream, struct listing_sink *sink, uint64_t limit, uint64_t *listed,
		struct error *err);
