#include "capture/ring/repeats.h"

#include "base/util.h"

#define WORD 8

typedef uint64_t chunk __attribute__((vector_size(2 * WORD), aligned(1), may_alias));

void repeats_clear(struct repeats *repeats)
{
	memset(repeats->recent, 0, sizeof(repeats->recent));
	batch_clear(&repeats->originals);
}

static inline uint64_t word_at(const char *data, size_t offset)
{
	return load_uint(data + offset, WORD, HOST_IS_BIG_ENDIAN);
}

/* By the kind and the task, the first field and the last. */
static inline size_t slot_of(const char *data, size_t size)
{
	uint64_t sum = word_at(data, 0) + 3 * word_at(data, WORD) + 5 * word_at(data, size - WORD);

	return sum * 0x9e3779b97f4a7c15ULL >> (64 - REPEAT_SLOT_BITS);
}

/* A call of memcmp() costs more than such short payloads do. */
static inline bool are_equal(const char *a, const char *b, size_t size)
{
	size_t last = size - sizeof(chunk);
	chunk other = *(const chunk *)(a + last) ^ *(const chunk *)(b + last);

	for (size_t at = 0; at < last; at += sizeof(chunk))
		other |= *(const chunk *)(a + at) ^ *(const chunk *)(b + at);
	return !(other[0] | other[1]);
}

bool repeats_share(struct repeats *repeats, struct batch *batch, size_t first)
{
	struct record *record = batch->records.items + first;
	size_t count = batch->records.count - first;

	if (!count ||
	    !array_reserve(&repeats->originals.records, repeats->originals.records.count + count))
		return !count;
	struct record *out = repeats->originals.records.items + repeats->originals.records.count;

	for (const struct record *end = record + count; record < end; record++) {
		if (unlikely(!record_is_event(record)))
			continue;
		if (likely(record->size >= sizeof(chunk))) {
			struct bytes *recent =
				&repeats->recent[slot_of(record->data, record->size)];

			if (recent->size == record->size &&
			    are_equal(recent->data, record->data, record->size)) {
				record->data = recent->data;
				continue;
			}
			*recent = (struct bytes){record->data, record->size};
		}
		*out++ = *record;
	}
	repeats->originals.records.count = out - repeats->originals.records.items;
	return true;
}

void repeats_free(struct repeats *repeats)
{
	batch_free(&repeats->originals);
}
