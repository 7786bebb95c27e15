/* Turns the items of a stream into rows of the listing. */
#pragma once

#include "print/printer.h"
#include "result/listing.h"
#include "stream/stream.h"

struct lister {
	struct meta *meta;
	struct printer *printer;
	struct buffer text;
	ARRAY(struct named_value) values;
	ARRAY(uint64_t) numbers;
	const char *subject; /* the file or address that the next event is about, or NULL */
	/* What another printer has made of the next event. Without a label, it is printed here. */
	const char *given_label;
	struct bytes given_text;
};

int lister_init(struct lister *lister, struct meta *meta, struct error *err);
void lister_free(struct lister *lister);

/* The name that its task has now. */
static inline struct bytes comm_of_item(const struct item *item)
{
	return item->type == ITEM_EVENT ? (struct bytes){item->task->comm, item->task->comm_size}
					: (struct bytes){"", 0};
}

/* Does not look at the item's task. The row lasts until the next call. False when out of memory. */
bool lister_describe_as(struct lister *lister, const struct item *item, struct bytes comm,
			enum listing_detail detail, struct listing_row *row);

static inline bool lister_describe(struct lister *lister, const struct item *item,
				   enum listing_detail detail, struct listing_row *row)
{
	return lister_describe_as(lister, item, comm_of_item(item), detail, row);
}
