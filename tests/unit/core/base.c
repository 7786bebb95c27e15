#include "../harness.h"

#include "base/cursor.h"
#include "base/escape.h"
#include "base/intern.h"
#include "base/map.h"
#include "base/suggest.h"
#include "base/units.h"

static uint64_t duration(const char *text)
{
	struct error err;
	uint64_t ns;

	return parse_duration(text, 0, &ns, &err) ? UINT64_MAX : ns;
}

static void durations_are_exact(void)
{
	CHECK_NUMBER(duration("5ms"), 5000000);
	CHECK_NUMBER(duration("2.5s"), 2500000000);
	CHECK_NUMBER(duration("10m"), 600000000000);
	CHECK_NUMBER(duration(".5us"), 500);
	CHECK_NUMBER(duration("0"), 0);
	CHECK_NUMBER(duration("1798179000.123456789s"), 1798179000123456789);
}

static void bad_durations_are_refused(void)
{
	static const char *const bad[] = {
		"", "5", "ms", "-1s", "1.2.3s", "5days", "1e3s", ".s", "99999999999999h"};

	for (size_t i = 0; i < COUNT_OF(bad); i++)
		CHECK_NUMBER(duration(bad[i]), UINT64_MAX);
}

static void sizes_and_lists_parse(void)
{
	CLEANUP(ids_free) struct ids ids = {0};
	struct error err;
	uint64_t bytes = 0;

	CHECK(!parse_size("64M", 1024, &bytes, &err) && bytes == 64 << 20);
	CHECK(!parse_size("8", 1024, &bytes, &err) && bytes == 8192);
	CHECK(!parse_ids("0,2-4,3", 9, &ids, &err) && ids.count == 4 && ids_contain(&ids, 4));
	CHECK(parse_ids("4-2", 9, &ids, &err) && parse_ids("1,", 9, &ids, &err));
	CHECK(parse_ids("10", 9, &ids, &err) && err.is_usage);
}

static void numbers_are_shown_for_people(void)
{
	CHECK_TEXT(show_duration(999).text, "999 ns");
	CHECK_TEXT(show_duration(1250000).text, "1.25 ms");
	CHECK_TEXT(show_duration(999960).text, "1.00 ms");
	CHECK_TEXT(show_size(3 << 20).text, "3.00 MiB");
	CHECK_TEXT(show_count(1234567).text, "1,234,567");
}

static void cursor_stops_at_the_end(void)
{
	struct cursor in = cursor_over((struct bytes){"\x01\x02\x96\x01xy", 6}, true);

	CHECK_NUMBER(cursor_uint(&in, 2), 0x102);
	CHECK_NUMBER(cursor_varint(&in), 150);
	CHECK_TEXT(cursor_string(&in), "");
	CHECK(in.failed);
	CHECK_NUMBER(cursor_uint(&in, 1), 0);
}

static void map_agrees_with_an_array(void)
{
	CLEANUP(map_free) struct map map = {0};
	bool present[512] = {0};
	uint64_t seed = 1;

	for (int i = 0; i < 20000; i++) {
		uint64_t key = next_random(&seed) % COUNT_OF(present);

		CHECK(map_get(&map, key << 12) == (present[key] ? &present[key] : NULL));
		present[key] = next_random(&seed) & 1;
		if (present[key])
			CHECK(map_put(&map, key << 12, &present[key]));
		else
			map_remove(&map, key << 12);
	}
}

static void equal_strings_intern_alike(void)
{
	CLEANUP(intern_free) struct intern pool = {0};
	const char *first = intern(&pool, (struct bytes){"abc", 2});

	CHECK_TEXT(first, "ab");
	CHECK(intern(&pool, bytes_of("ab")) == first && intern(&pool, bytes_of("abc")) != first);
}

static void check_escape(void (*escape)(struct buffer *, struct bytes), const char *text,
			 const char *expected)
{
	CLEANUP(buffer_free) struct buffer out = {0};

	escape(&out, bytes_of(text));
	CHECK_TEXT(buffer_text(&out), expected);
}

static void names_stay_text(void)
{
	check_escape(escape_for_terminal, "plain text\033[2J\n\xff é\xc2\x9b",
		     "plain text\\x1b[2J\\n\\xff é\\xc2\\x9b");
	check_escape(escape_for_json, "a\"\\\n\x01\xed\xa0 é",
		     "\"a\\\"\\\\\\n\\u0001\\ufffd\\ufffd é\"");
	check_escape(escape_for_csv, "=1+1", "'=1+1");
	check_escape(escape_for_csv, "a,\"b\"", "\"a,\"\"b\"\"\"");
}

static void near_misses_come_nearest_first(void)
{
	struct suggest suggest = {.wanted = "sched_swicth"};
	struct error err = {0};

	suggest_offer(&suggest, "irq_handler_entry");
	suggest_offer(&suggest, "sched_switches");
	suggest_offer(&suggest, "sched_switch");
	suggest_hint(&suggest, &err);
	CHECK_TEXT(err.message, "\nDid you mean sched_switch or sched_switches?");
}

const struct test_case cases[] = {
	CASE(durations_are_exact),
	CASE(bad_durations_are_refused),
	CASE(sizes_and_lists_parse),
	CASE(numbers_are_shown_for_people),
	CASE(cursor_stops_at_the_end),
	CASE(map_agrees_with_an_array),
	CASE(equal_strings_intern_alike),
	CASE(names_stay_text),
	CASE(near_misses_come_nearest_first),
	{0},
};
