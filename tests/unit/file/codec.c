/* Whatever a page holds comes back from the block codec, bit for bit. */
#include "../harness.h"

#include "event/page.h"
#include "file/ktr/block.h"
#include "file/ktr/pack.h"
#include "file/ktr/summary.h"

#define PAGE_BYTES 4096
#define PAGE_HEADER 16

static bool same_record(const struct record *a, const struct record *b)
{
	if (a->ts != b->ts || a->kind != b->kind)
		return false;
	if (!record_is_event(a))
		return a->lost == b->lost;
	return a->size == b->size && !memcmp(a->data, b->data, a->size);
}

/* `wanted` may be NULL for all. Returns the packed size. */
static size_t check_round_trip(const struct batch *batch, const uint8_t *wanted, int level)
{
	CLEANUP(buffer_free) struct buffer kinds = {0};
	CLEANUP(buffer_free) struct buffer frames = {0};
	CLEANUP(batch_free) struct batch back = {0};
	struct packer *packer = packer_new();
	struct unpacker *unpacker = unpacker_new();
	size_t next = 0, wrong = 0;

	CHECK(pack(packer, batch, level, &kinds, &frames));
	CHECK(unpack(unpacker, buffer_bytes(&frames), batch->records.items[0].ts,
		     (struct wanted_kinds){wanted, 1}, &back));
	array_each (record, &batch->records) {
		if (wanted && record_is_event(record) && !wanted[record->kind])
			continue;
		wrong += next >= back.records.count ||
			 !same_record(record, &back.records.items[next]);
		next++;
	}
	CHECK_NUMBER(wrong, 0);
	CHECK_NUMBER(back.records.count, next);
	packer_free(packer);
	unpacker_free(unpacker);
	return frames.size;
}

/* Valid event headers of every type around random bytes, with a few bits flipped afterwards. */
static void make_page(char *page, bool big_endian, uint64_t *seed)
{
	size_t at = PAGE_HEADER;

	for (size_t i = 0; i < PAGE_BYTES; i += 8)
		store_uint(page + i, next_random(seed), 8, false);
	while (at < PAGE_BYTES - 256) {
		uint32_t type = next_random(seed) % 32, words = 2 + next_random(seed) % 50;
		uint32_t delta = 1 + (next_random(seed) >> (38 + next_random(seed) % 26));

		store_uint(page + at, big_endian ? type << 27 | delta : delta << 5 | type, 4,
			   big_endian);
		if (!type || type == PAGE_TYPE_PADDING) {
			store_uint(page + at + 4, 4 * words, 4, big_endian);
			at += 4 + 4 * words;
		} else if (type > PAGE_TYPE_PADDING) {
			at += 8;
		} else {
			store_uint(page + at + 4, next_random(seed) % 3, 2, big_endian);
			at += 4 + 4 * type;
		}
	}
	store_uint(page + 8, (at - PAGE_HEADER) | (next_random(seed) % 4) << 30, 8, big_endian);
	for (int flips = next_random(seed) % 3; flips--;)
		page[next_random(seed) % PAGE_BYTES] ^= 1 << next_random(seed) % 8;
}

static void any_pages_round_trip(void)
{
	static char pages[24][PAGE_BYTES];
	uint64_t seed = 1, records = 0;

	for (int round = 0; round < 100; round++) {
		struct page_layout layout = {{round & 1, 8}, PAGE_HEADER, PAGE_BYTES};
		CLEANUP(batch_free) struct batch batch = {0};
		uint64_t last_ts = 0;

		for (size_t i = 0; i <= round % COUNT_OF(pages); i++) {
			make_page(pages[i], layout.abi.big_endian, &seed);
			CHECK(page_decode(&layout, pages[i], &last_ts, &batch) != PAGE_NO_MEMORY);
		}
		records += batch.records.count;
		if (batch.records.count)
			check_round_trip(&batch, NULL, round % 3 ? 1 : -8);
	}
	CHECK(records > 20000);
}

/* Columns of every nature that the codec tells apart, and some that only nearly are. */
static void make_payload(uint32_t *words, size_t count, size_t row, uint64_t ts, uint64_t nature,
			 uint64_t *seed)
{
	for (size_t i = count; i--;) {
		uint32_t noise = next_random(seed);
		uint32_t choices[] = {0xdeadbeef,
				      noise,
				      noise % 3,
				      row * 7 + noise % 5,
				      ts + noise % 9,
				      -row,
				      noise % 4096,
				      i + 2 < count ? words[i + 2] - noise % 50 : noise,
				      noise % 97 ? 1 : noise};

		words[i] = choices[(nature + i * (nature >> 8 | 1)) % COUNT_OF(choices)];
	}
}

static void make_batch(struct batch *batch, size_t count, uint32_t kinds, uint64_t *seed)
{
	static const uint32_t sizes[] = {4, 8, 12, 24, 64, 68, 1024, 1028};
	uint64_t ts = next_random(seed), nature = next_random(seed);
	unsigned pace = 1 + next_random(seed) % 63;
	uint32_t words[257];

	for (size_t row = 0; row < count; row++) {
		uint32_t kind = next_random(seed) % kinds;
		struct record record = {.kind = kind, .data = (char *)words};

		record.ts = ts += (next_random(seed) >> pace) - (next_random(seed) % 500 == 0);
		record.size = count > 5000 ? 8 : sizes[(kind + nature + row % 2) % COUNT_OF(sizes)];
		make_payload(words, record.size / 4, row, ts, nature + kind, seed);
		if (next_random(seed) % 40 == 0)
			record = (struct record){.ts = ts,
						 .lost = next_random(seed) >> pace,
						 .kind = RECORD_LOSS + row % 2};
		REQUIRE(batch_add_copy(batch, &record));
	}
}

static void any_columns_round_trip(void)
{
	static const size_t counts[] = {1, 2, 7, 8, 9, 17, 49, 300, 2000};
	static const uint32_t kinds[] = {1, 2, 5, 128, 129, 600};
	static uint8_t wanted[RECORD_LOSS];
	uint64_t seed = 2;

	for (size_t round = 0; round < 3 * COUNT_OF(counts) * COUNT_OF(kinds); round++) {
		CLEANUP(batch_free) struct batch batch = {0};

		make_batch(&batch, counts[round % COUNT_OF(counts)],
			   kinds[round / COUNT_OF(counts) % COUNT_OF(kinds)], &seed);
		check_round_trip(&batch, NULL, 1);
		for (size_t kind = 0; kind < 600; kind++)
			wanted[kind] = next_random(&seed) % 2;
		check_round_trip(&batch, wanted, 1);
	}
}

static void the_fullest_block_round_trips(void)
{
	static const uint32_t kinds[] = {1, RECORD_LOSS};
	uint64_t seed = 3;

	for (size_t i = 0; i < COUNT_OF(kinds); i++) {
		CLEANUP(batch_free) struct batch batch = {0};

		make_batch(&batch, MAX_BLOCK_RECORDS, kinds[i], &seed);
		check_round_trip(&batch, NULL, 1);
	}
}

/* Exits (kind 10) state when their entry (11) was, and when they are, on a second clock. */
static void make_calls(struct batch *batch, size_t count, uint64_t *seed)
{
	uint64_t ts = 1000, entered[16] = {0};
	size_t depth = 3; /* the first exits have no entries */

	while (count--) {
		bool is_entry = !depth || (depth < COUNT_OF(entered) && next_random(seed) % 2);
		uint64_t times[3] = {0}; /* the common fields come first */

		ts += next_random(seed) % 65536;
		if (is_entry) {
			entered[depth++] = ts;
		} else {
			times[1] = htole64(entered[--depth] + 777);
			times[2] = htole64(ts + 777);
		}
		REQUIRE(batch_add_copy(
			batch,
			&(struct record){ts, {(char *)times}, sizeof(times), 10 + is_entry}));
	}
}

static void the_times_of_calls_cost_next_to_nothing(void)
{
	CLEANUP(batch_free) struct batch batch = {0};
	const size_t count = 20000;
	uint64_t seed = 5;

	make_calls(&batch, count, &seed);
	/* Two random bytes for each delta, and a bit or two for the order. */
	CHECK(check_round_trip(&batch, NULL, 1) < count * 5 / 2);
}

/* The counts lie around that at which references get a second byte. */
static void rows_that_repeat_are_stored_once(void)
{
	for (uint32_t distinct = 250; distinct < 262; distinct++) {
		CLEANUP(batch_free) struct batch batch = {0};
		const size_t count = 20000;
		uint64_t seed = 6;

		for (size_t i = 0; i < count; i++) {
			uint64_t row = 1 + next_random(&seed) % distinct, words[8];

			for (size_t j = 0; j < COUNT_OF(words); j++)
				words[j] = next_random(&row);
			REQUIRE(batch_add_copy(
				&batch, &(struct record){i, {(char *)words}, sizeof(words), 1}));
		}
		CHECK(check_round_trip(&batch, NULL, 1) < count * 5 / 2);
	}
}

/* Changes a few bytes of one frame's plain form, most of them near its start or its end. */
static void mangle(struct bytes frames, size_t victim, struct buffer *out, uint64_t *seed)
{
	CLEANUP(buffer_free) struct buffer plain = {0};
	struct cursor in = cursor_over(frames, false);
	ZSTD_DCtx *reader = ZSTD_createDCtx();
	ZSTD_CCtx *writer = ZSTD_createCCtx();

	for (size_t frame = 0; in.left && frame_get(reader, &in, MAX_BLOCK_SIZE, &plain); frame++) {
		for (size_t left = frame == victim ? 1 + next_random(seed) % 3 : 0; left; left--) {
			size_t at = (next_random(seed) >> next_random(seed) % 64) % plain.size;

			plain.data[left % 2 ? at : plain.size - 1 - at] = next_random(seed) % 12;
		}
		frame_put(writer, buffer_bytes(&plain), NULL, 0, out);
	}
	ZSTD_freeDCtx(reader);
	ZSTD_freeCCtx(writer);
}

static void records_of_a_mangled_block_lie_in_its_storage(void)
{
	struct packer *packer = packer_new();
	struct unpacker *unpacker = unpacker_new();
	size_t accepted = 0, outside = 0, rounds = 1500;
	uint64_t seed = 7;

	for (size_t round = 0; round < rounds; round++) {
		CLEANUP(batch_free) struct batch batch = {0}, back = {0};
		CLEANUP(buffer_free) struct buffer kinds = {0}, frames = {0}, mangled = {0};

		make_batch(&batch, 20 + round % 60, 1 + round % 2, &seed);
		CHECK(pack(packer, &batch, 1, &kinds, &frames));
		mangle(buffer_bytes(&frames), round % 3, &mangled, &seed);
		if (!unpack(unpacker, buffer_bytes(&mangled), 0, (struct wanted_kinds){0}, &back))
			continue;
		accepted++;
		array_each (record, &back.records)
			outside += record_is_event(record) &&
				   (record->data < back.storage.data ||
				    record->data + record->size >
					    back.storage.data + back.storage.size);
	}
	CHECK(accepted > rounds / 10 && accepted < rounds);
	CHECK_NUMBER(outside, 0);
	packer_free(packer);
	unpacker_free(unpacker);
}

const struct test_case cases[] = {
	CASE(records_of_a_mangled_block_lie_in_its_storage),
	CASE(rows_that_repeat_are_stored_once),
	CASE(the_times_of_calls_cost_next_to_nothing),
	CASE(any_pages_round_trip),
	CASE(any_columns_round_trip),
	CASE(the_fullest_block_round_trips),
	{0},
};
