#include "event/page.h"

#define LENGTH_MASK ((1U << 27) - 1)
#define DELTA_MASK ((1U << PAGE_DELTA_BITS) - 1)
#define STAMP_TOP_BITS (0x1fULL << 59)
#define SMALLEST_EVENT 8

int page_layout_parse(struct page_layout *layout, struct bytes header_page, bool big_endian,
		      struct error *err)
{
	CLEANUP(fields_free) struct fields fields = {0};

	if (!fields_parse(&fields, header_page, (struct abi){big_endian, 8}))
		return fail_memory(err);
	const struct field *commit = fields_find(&fields, "commit");
	const struct field *data = fields_find(&fields, "data");

	if (!commit || !data || commit->offset != 8 || (commit->size != 4 && commit->size != 8) ||
	    data->offset < 8 + commit->size || data->offset > 64 || data->size < 64)
		return fail(err, "header_page does not describe a ring-buffer page");
	if (data->size > MAX_PAGE_SIZE - data->offset)
		return fail(err, "pages of %u bytes are above the limit of %u",
			    data->offset + data->size, MAX_PAGE_SIZE);
	*layout = (struct page_layout){
		.abi = {big_endian, commit->size},
		.data_offset = data->offset,
		.size = data->offset + data->size,
	};
	return 0;
}

static uint32_t commit_word(const struct page_layout *layout, const char *page)
{
	return load_uint(page + 8, layout->abi.long_size, layout->abi.big_endian);
}

size_t page_used(const struct page_layout *layout, const char *page)
{
	uint32_t commit = commit_word(layout, page);
	size_t count_size = commit & PAGE_LOST_COUNTED ? layout->abi.long_size : 0;

	return MIN(layout->size, layout->data_offset + (commit & LENGTH_MASK) + count_size);
}

/* An absolute stamp has only 59 bits, and takes the rest from the running time. */
static uint64_t absolute_time(uint64_t stamp, uint64_t running)
{
	if (!(running & STAMP_TOP_BITS))
		return stamp;
	stamp |= running & STAMP_TOP_BITS;
	return stamp < running ? stamp + (1ULL << 59) : stamp;
}

/* Inlined once for each byte order. The batch has room for all that the page can hold. */
static ALWAYS_INLINE bool decode_events(const char *at, size_t left, uint64_t ts, bool big_endian,
					struct batch *batch)
{
	struct record *out = batch->records.items + batch->records.count;

	while (left >= SMALLEST_EVENT) {
		uint32_t header = load_uint(at, 4, big_endian);
		uint32_t type = big_endian ? header >> PAGE_DELTA_BITS : header & 31;
		uint32_t delta = big_endian ? header & DELTA_MASK : header >> 5;
		uint64_t word = load_uint(at + 4, 4, big_endian), length = SMALLEST_EVENT;

		if (likely(type < PAGE_TYPE_PADDING)) {
			size_t start = type ? 4 : 8;

			length = type ? 4 + type * 4 : (4 + word + 3) & ~3ULL;
			if (length > left || length <= start || length - start > MAX_RECORD_SIZE)
				break;
			ts += delta;
			*out++ = (struct record){.ts = ts,
						 .data = at + start,
						 .size = length - start,
						 .kind = load_uint(at + start, 2, big_endian)};
		} else if (type == PAGE_TYPE_PADDING) {
			length = delta ? 4 + word : left;
			if (length > left)
				break;
			ts += delta;
		} else if (type == PAGE_TYPE_TIME_EXTEND) {
			ts += (word << PAGE_DELTA_BITS) + delta;
		} else {
			ts = absolute_time((word << PAGE_DELTA_BITS) + delta, ts);
		}
		at += length;
		left -= length;
	}
	batch->records.count = out - batch->records.items;
	/* Only the header of a closing padding event is shorter than SMALLEST_EVENT. */
	return !left ||
	       (left == 4 && (big_endian ? (uint8_t)at[0] >> 3 : at[0] & 31) == PAGE_TYPE_PADDING);
}

enum page_result page_decode(const struct page_layout *layout, const char *page, uint64_t *last_ts,
			     struct batch *batch)
{
	struct abi abi = layout->abi;
	uint32_t commit = commit_word(layout, page), length = commit & LENGTH_MASK;
	uint32_t room = layout->size - layout->data_offset;
	uint64_t ts = load_uint(page, 8, abi.big_endian);
	const char *data = page + layout->data_offset;

	if (length > room)
		return PAGE_MALFORMED;
	if (!array_reserve(&batch->records, batch->records.count + length / SMALLEST_EVENT + 1))
		return PAGE_NO_MEMORY;
	if (commit & PAGE_LOST_EVENTS) {
		bool counted = commit & PAGE_LOST_COUNTED && room - length >= abi.long_size;

		batch->records.items[batch->records.count++] = (struct record){
			.ts = *last_ts,
			.lost = counted ? load_uint(data + length, abi.long_size, abi.big_endian)
					: 0,
			.kind = RECORD_LOSS,
		};
	}
	size_t before = batch->records.count;
	bool whole = abi.big_endian ? decode_events(data, length, ts, true, batch)
				    : decode_events(data, length, ts, false, batch);

	if (batch->records.count > before)
		*last_ts = batch->records.items[batch->records.count - 1].ts;
	return whole ? PAGE_OK : PAGE_MALFORMED;
}
