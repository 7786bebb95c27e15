#include "file/dat/pager.h"

#define LONGEST_SHORT_PAYLOAD ((PAGE_TYPE_PADDING - 1) * 4)
#define DELTA_LIMIT (1ULL << PAGE_DELTA_BITS)
#define STAMP_LIMIT (1ULL << 59)
#define STAMP_SIZE 8

static uint32_t padded_size(const struct record *record)
{
	return MAX((record->size + 3) & ~3U, 4);
}

static uint32_t event_size(const struct record *record)
{
	return padded_size(record) + (padded_size(record) > LONGEST_SHORT_PAYLOAD ? 8 : 4);
}

/* The number of lost events follows the data, so the page must keep room for it. */
static uint32_t overhead(const struct pager *pager, const struct page_layout *layout)
{
	return layout->data_offset + (pager->lost ? layout->abi.long_size : 0);
}

static char *open_page(const struct pager *pager, const struct page_layout *layout)
{
	return pager->pages.data + pager->pages.size - layout->size;
}

uint32_t pager_needs(const struct pager *pager, const struct page_layout *layout,
		     const struct record *record)
{
	if (!record_is_event(record))
		return 0;
	return (pager->used ? layout->data_offset : overhead(pager, layout)) + event_size(record);
}

void pager_close_page(struct pager *pager, const struct page_layout *layout)
{
	if (!pager->is_open)
		return;
	struct abi abi = layout->abi;
	char *page = open_page(pager, layout);
	uint32_t commit = pager->used | (pager->follows_loss ? PAGE_LOST_EVENTS : 0);

	if (pager->lost) {
		commit |= PAGE_LOST_COUNTED;
		store_uint(page + layout->data_offset + pager->used,
			   abi.long_size == 4 ? MIN(pager->lost, UINT32_MAX) : pager->lost,
			   abi.long_size, abi.big_endian);
	}
	store_uint(page + 8, commit, abi.long_size, abi.big_endian);
	*pager = (struct pager){.pages = pager->pages, .ts = pager->ts};
}

static void start_page(struct pager *pager, const struct page_layout *layout)
{
	pager_close_page(pager, layout);
	buffer_repeat(&pager->pages, 0, layout->size);
	pager->is_open = !pager->pages.failed;
	if (pager->is_open)
		store_uint(open_page(pager, layout), pager->ts, 8, layout->abi.big_endian);
}

/* Only a page can be marked. Damage becomes a loss of unknown size: nobody may pair across it. */
static void add_hole(struct pager *pager, const struct page_layout *layout,
		     const struct record *record)
{
	uint64_t lost = record->kind == RECORD_LOSS ? record->lost : 0;

	/* trace-cmd overlooks the mark of an empty page, so counts that can be added up are. */
	if (pager->used || !pager->lost || !lost)
		start_page(pager, layout);
	pager->follows_loss = true;
	pager->lost += lost;
}

static void put_word(struct pager *pager, const struct page_layout *layout, uint32_t word)
{
	store_uint(open_page(pager, layout) + layout->data_offset + pager->used, word, 4,
		   layout->abi.big_endian);
	pager->used += 4;
}

static void put_header(struct pager *pager, const struct page_layout *layout, uint32_t type,
		       uint32_t delta)
{
	put_word(pager, layout,
		 layout->abi.big_endian ? type << PAGE_DELTA_BITS | delta : delta << 5 | type);
}

static bool needs_stamp(const struct pager *pager, uint64_t ts)
{
	return ts < pager->ts || ts - pager->ts >= DELTA_LIMIT;
}

static bool fits_open_page(const struct pager *pager, const struct page_layout *layout,
			   const struct record *record)
{
	if (!pager->is_open || !pager->used)
		return pager->is_open;
	/* Stamps have 59 bits, and readers disagree on the others. A page's own time has all. */
	if (record->ts < pager->ts ? pager->ts >= STAMP_LIMIT
				   : record->ts - pager->ts >= STAMP_LIMIT)
		return false;
	uint32_t size = event_size(record) + (needs_stamp(pager, record->ts) ? STAMP_SIZE : 0);

	return overhead(pager, layout) + pager->used + size <= layout->size;
}

/* Returns the delta that is left for the event's own header. */
static uint32_t put_time(struct pager *pager, const struct page_layout *layout, uint64_t ts)
{
	if (!pager->used) {
		store_uint(open_page(pager, layout), ts, 8, layout->abi.big_endian);
		return 0;
	}
	if (!needs_stamp(pager, ts))
		return ts - pager->ts;

	bool goes_back = ts < pager->ts;
	uint64_t value = goes_back ? ts : ts - pager->ts;

	put_header(pager, layout, goes_back ? PAGE_TYPE_TIME_STAMP : PAGE_TYPE_TIME_EXTEND,
		   value % DELTA_LIMIT);
	put_word(pager, layout, value >> PAGE_DELTA_BITS);
	return 0;
}

void pager_add(struct pager *pager, const struct page_layout *layout, const struct record *record)
{
	if (!record_is_event(record)) {
		add_hole(pager, layout, record);
		return;
	}
	if (!fits_open_page(pager, layout, record))
		start_page(pager, layout);
	if (!pager->is_open)
		return;
	uint32_t delta = put_time(pager, layout, record->ts), size = padded_size(record);

	put_header(pager, layout, size > LONGEST_SHORT_PAYLOAD ? 0 : size / 4, delta);
	if (size > LONGEST_SHORT_PAYLOAD)
		put_word(pager, layout, size + 4);
	memcpy(open_page(pager, layout) + layout->data_offset + pager->used, record->data,
	       record->size);
	pager->used += size;
	pager->ts = record->ts;
}
