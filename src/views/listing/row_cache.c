#include "views/listing/row_cache.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#define SLOTS 4096
#define LONGEST_ROW 1024
#define CACHE_SIZE (256 << 10)

/* Then come the payload, and the text before and after the time. */
struct row {
	const char *comm;
	uint32_t buffer, cpu, kind;
	uint16_t size, before, after;
};

struct row_slot {
	uint32_t hash;
	uint32_t place; /* in `rows`, from 1; 0 if the row has come only once */
};

struct row_cache {
	struct row_slot slots[SLOTS];
	struct buffer rows;
	struct row_slot *vacancy; /* for the row that was last missed, if it is worth keeping */
};

struct row_cache *row_cache_new(void)
{
	return calloc(1, sizeof(struct row_cache));
}

static bool is_row_of(const struct row *row, const struct item *item, const char *comm)
{
	return row->comm == comm && row->cpu == item->cpu && row->buffer == item->buffer &&
	       row->kind == item->record.kind && row->size == item->record.size &&
	       !memcmp(row + 1, item->record.data, row->size);
}

bool row_cache_render(struct row_cache *cache, const struct listing_sink *sink,
		      const struct item *item, const char *comm, struct buffer *out)
{
	uint64_t hash = XXH3_64bits(item->record.data, item->record.size) + item->cpu;
	struct row_slot *slot = &cache->slots[hash % SLOTS];

	cache->vacancy = slot->hash == hash >> 32 ? slot : NULL;
	if (!cache->vacancy)
		*slot = (struct row_slot){hash >> 32};
	if (!slot->place)
		return false;
	const struct row *row = (const struct row *)(cache->rows.data + slot->place - 1);
	const char *text = (const char *)(row + 1) + row->size;

	if (!is_row_of(row, item, comm))
		return false;
	buffer_add(out, text, row->before);
	sink->render_time(sink, item->ts, out);
	buffer_add(out, text + row->before, row->after);
	return true;
}

void row_cache_keep(struct row_cache *cache, const struct item *item, const char *comm,
		    struct bytes text, struct text_range time)
{
	const struct record *record = &item->record;
	struct buffer *rows = &cache->rows;

	if (!cache->vacancy || record->size + text.size > LONGEST_ROW)
		return;
	if (rows->size > CACHE_SIZE) {
		memset(cache->slots, 0, sizeof(cache->slots));
		rows->size = 0;
	}
	size_t place = rows->size;
	struct row row = {comm,         item->buffer, item->cpu,           record->kind,
			  record->size, time.start,   text.size - time.end};

	buffer_add(rows, &row, sizeof(row));
	buffer_add(rows, record->data, record->size);
	buffer_add(rows, text.data, row.before);
	buffer_add(rows, text.data + time.end, row.after);
	buffer_repeat(rows, 0, -rows->size % _Alignof(struct row));
	cache->vacancy->place = rows->failed ? 0 : place + 1;
}

void row_cache_free(struct row_cache *cache)
{
	if (cache)
		buffer_free(&cache->rows);
	free(cache);
}
