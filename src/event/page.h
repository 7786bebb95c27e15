/* The kernel's ring-buffer pages (sub-buffers), decoded into records. */
#pragma once

#include "event/format.h"

#define MAX_PAGE_SIZE (16U << 20)

/* The type in an event's header word. Those below the first are payload sizes in words. */
enum {
	PAGE_TYPE_PADDING = 29,
	PAGE_TYPE_TIME_EXTEND = 30,
	PAGE_TYPE_TIME_STAMP = 31,
};

#define PAGE_DELTA_BITS 27
#define PAGE_LOST_EVENTS (1U << 31) /* in the commit word */
#define PAGE_LOST_COUNTED (1U << 30)

struct page_layout {
	struct abi abi; /* `long_size` is the size of the commit word */
	uint32_t data_offset;
	uint32_t size;
};

/* From the text of events/header_page. */
int page_layout_parse(struct page_layout *layout, struct bytes header_page, bool big_endian,
		      struct error *err);

enum page_result {
	PAGE_OK,
	PAGE_MALFORMED, /* the records before the fault were added */
	PAGE_NO_MEMORY,
};

/*
 * Appends the records of one page, of `layout->size` bytes, to `batch`; they point into the page.
 * `last_ts` carries the time of the lane's latest event from page to page, and starts as 0.
 */
enum page_result page_decode(const struct page_layout *layout, const char *page, uint64_t *last_ts,
			     struct batch *batch);

/* The bytes of the page that are in use, so that a reader can pack pages that are mostly empty. */
size_t page_used(const struct page_layout *layout, const char *page);
