/* From the kernel's pages and text to records and metadata. */
#include "../harness.h"
#include "base/io.h"
#include "capture/host.h"
#include "capture/ring/collector.h"

#define BIG_PAGE 65536

static void stats_in_seconds_and_in_ticks(void)
{
	struct ring_stats stats = ring_parse_stats(
		"entries: 3\noverrun: 40\ncommit overrun: 500\nbytes: 72\noldest event ts:     1.000001\n"
		"now ts:    12.000345\ndropped events: 6000\nread events: 9\n");

	CHECK_NUMBER(stats.entries, 3);
	CHECK_NUMBER(stats.overrun, 40);
	CHECK_NUMBER(stats.dropped, 6500);
	CHECK_NUMBER(stats.now, 12000345000);
	CHECK_NUMBER(ring_parse_stats("now ts: 987654321987\n").now, 987654321987);
}

static void add_hole(struct batch *batch, uint64_t lost, int events)
{
	REQUIRE(array_add(&batch->records, (struct record){.lost = lost, .kind = RECORD_LOSS}));
	while (events--)
		REQUIRE(array_add(&batch->records, (struct record){.kind = 1}));
}

static void holes_add_up_to_the_counter(void)
{
	CLEANUP(batch_free) struct batch batch = {0};

	add_hole(&batch, 0, 2);
	CHECK_NUMBER(count_loss(&batch, 0, 100), 100);
	add_hole(&batch, 0, 3);
	CHECK_NUMBER(count_loss(&batch, 3, 0), 0);
	CHECK_NUMBER(batch.records.items[0].lost, 97);
	CHECK_NUMBER(batch.records.items[3].lost, 3);
	add_hole(&batch, 20, 1);
	CHECK_NUMBER(count_loss(&batch, 7, 50), 20);
}

/* A page of one event, whose commit word claims `length` bytes. */
static void write_page(int fd, uint64_t ts, uint64_t length)
{
	AUTO(free) char *page = calloc(1, BIG_PAGE);

	REQUIRE(page);
	store_uint(page, ts, 8, false);
	store_uint(page + 8, length, 8, false);
	store_uint(page + 16, 2, 4, false);
	store_uint(page + 20, 77, 2, false);
	REQUIRE(!write_all(fd, page, BIG_PAGE));
}

static void a_bad_page_is_skipped_and_counted(void)
{
	CLEANUP(lane_close)
	struct lane lane = {.layout = {{false, 8}, 16, BIG_PAGE}, .fd = open_scratch_file()};
	CLEANUP(batch_free) struct batch batch = {0};
	struct error err;

	write_page(lane.fd, 100, 12);
	write_page(lane.fd, 200, BIG_PAGE);
	write_page(lane.fd, 300, 12);
	lseek(lane.fd, 0, SEEK_SET);
	CHECK(lane_read(&lane, &batch, SINK_BATCH_BYTES, UINT64_MAX, &err) == LANE_EMPTY);
	REQUIRE(batch.records.count == 3);
	CHECK_NUMBER(batch.records.items[1].kind, RECORD_LOSS);
	CHECK_NUMBER(batch.records.items[2].ts, 300);
	CHECK_NUMBER(load_uint(batch.records.items[0].data, 2, false), 77);
	CHECK_NUMBER(lane.totals.events, 2);
	CHECK_NUMBER(lane.totals.bad_pages, 1);
}

#define SMALL_PAGE 4096
#define PAYLOAD 28

/* Long runs of a few payloads, between which many differ from those in one byte. */
static void make_payload(char *payload, uint64_t index)
{
	uint64_t state = index, chance = next_random(&state);

	memset(payload, (int)(chance % 3), PAYLOAD);
	if (index / 1000 % 4 == 3)
		payload[(chance >> 8) % PAYLOAD] = (char)(chance >> 32);
}

static uint64_t write_pages_of_repeats(int fd, size_t count)
{
	uint64_t index = 0;

	for (size_t i = 0; i < count; i++) {
		char page[SMALL_PAGE] = {0};
		size_t events = i % 7 ? (SMALL_PAGE - 16) / (4 + PAYLOAD) : i % 50;

		store_uint(page, index, 8, false);
		store_uint(page + 8, events * (4 + PAYLOAD), 8, false);
		for (char *at = page + 16; events--; at += 4 + PAYLOAD) {
			store_uint(at, 1 << 5 | PAYLOAD / 4, 4, false);
			make_payload(at + 4, ++index);
		}
		REQUIRE(!write_all(fd, page, sizeof(page)));
	}
	lseek(fd, 0, SEEK_SET);
	return index;
}

static void repeats_share_payloads_and_stay_what_they_were(void)
{
	CLEANUP(repeats_free) struct repeats repeats = {0};
	CLEANUP(lane_close)
	struct lane lane = {.layout = {{false, 8}, 16, SMALL_PAGE},
			    .repeats = &repeats,
			    .fd = open_scratch_file()};
	CLEANUP(batch_free) struct batch batch = {0};
	uint64_t written = write_pages_of_repeats(lane.fd, 700), index = 0, originals = 0;
	struct error err;

	for (enum lane_state state = LANE_HAS_MORE; state != LANE_EMPTY;) {
		state = lane_read(&lane, &batch, SINK_BATCH_BYTES, UINT64_MAX, &err);
		REQUIRE(state != LANE_FAILED);
		originals += repeats.originals.records.count;
		array_each (record, &batch.records) {
			char payload[PAYLOAD];

			make_payload(payload, ++index);
			REQUIRE(record->ts == index && record->size == PAYLOAD &&
				!memcmp(record->data, payload, PAYLOAD));
		}
	}
	CHECK_NUMBER(index, written);
	CHECK(originals < written / 3);
}

static void only_fields_printed_as_symbols_need_them(void)
{
	static const char text[] =
		"name: e\nID: 9\nformat:\n"
		"\tfield:void * ptr;\toffset:8;\tsize:8;\tsigned:0;\n"
		"\tfield:int width;\toffset:16;\tsize:4;\tsigned:1;\n"
		"\tfield:void * call;\toffset:24;\tsize:8;\tsigned:0;\n"
		"\tfield:void * call_site;\toffset:32;\tsize:8;\tsigned:0;\n"
		"\tfield:void * lock_addr;\toffset:40;\tsize:8;\tsigned:0;\n\n"
		"print fmt: \"100%%, \\\"%s\\\" %*p %pS %p\", __print_flags(REC->width, \",\", {1, \"a)\"}), "
		"REC->width, REC->ptr, (void *)REC->call_site, REC->call\n";
	CLEANUP(buffer_free) struct buffer names = {0};
	struct error err;
	struct format *format = format_parse("s", bytes_of(text), (struct abi){false, 8}, &err);

	REQUIRE(format);
	array_each (field, &format->fields)
		if (field_names_kernel_symbol(format, field))
			buffer_printf(&names, "%s ", field->name);
	CHECK_TEXT(buffer_text(&names), "call_site lock_addr ");
	format_free(format);
}

static void printk_formats_are_unescaped(void)
{
	CLEANUP(meta_free) struct meta meta = {0};

	REQUIRE(printk_formats_parse(
		&meta, bytes_of("0xf1 : \"a\\tb \\\"%d\\\"\\n\"\nnoise\n0xf2 : \"\"\n")));
	REQUIRE(meta.printk.count == 2);
	CHECK_TEXT(map_get(&meta.printk, 0xf1), "a\tb \"%d\"\n");
	CHECK_TEXT(map_get(&meta.printk, 0xf2), "");
}

const struct test_case cases[] = {
	CASE(stats_in_seconds_and_in_ticks),
	CASE(holes_add_up_to_the_counter),
	CASE(a_bad_page_is_skipped_and_counted),
	CASE(only_fields_printed_as_symbols_need_them),
	CASE(printk_formats_are_unescaped),
	CASE(repeats_share_payloads_and_stay_what_they_were),
	{0},
};
