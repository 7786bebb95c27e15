/* Builds ring-buffer pages from one lane's records: the reverse of page_decode(). */
#pragma once

#include "event/page.h"

/* A zeroed one is empty. */
struct pager {
	struct buffer pages; /* whole ones; the last is still being filled if `is_open` */
	bool is_open;
	uint32_t used; /* of the open page, after its header */
	uint64_t ts;   /* of the latest event */
	/* The hole before the open page. */
	bool follows_loss;
	uint64_t lost;
};

/* The size of the smallest page that can take the record next. */
uint32_t pager_needs(const struct pager *pager, const struct page_layout *layout,
		     const struct record *record);
/* The layout must meet pager_needs(). A lack of memory shows in `pages.failed`. */
void pager_add(struct pager *pager, const struct page_layout *layout, const struct record *record);
void pager_close_page(struct pager *pager, const struct page_layout *layout);
