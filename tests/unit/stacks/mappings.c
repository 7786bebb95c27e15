/* Mappings against a plain table of pages, and the map files of JIT compilers. */
#include "../harness.h"
#include "capture/perf/jit_map.h"
#include "capture/perf/proc.h"

#define ADDRESSES 64

static void a_mapping_replaces_what_it_overlaps(void)
{
	CLEANUP(mappings_free) struct mappings mappings = {0};
	uint64_t offsets[ADDRESSES] = {0}, seed = 1;
	uint32_t objects[ADDRESSES] = {0};

	for (uint32_t object = 1; object < 500; object++) {
		struct mapping added = {.start = next_random(&seed) % ADDRESSES, .object = object};
		uint64_t size = next_random(&seed) % 20;

		added.end = MIN(added.start + size, ADDRESSES);
		added.offset = next_random(&seed) % 1000;
		REQUIRE(mappings_add(&mappings, &added));
		for (uint64_t at = added.start; at < added.end; at++) {
			objects[at] = object;
			offsets[at] = added.offset + at - added.start;
		}
		for (uint64_t at = 0; at < ADDRESSES; at++) {
			const struct mapping *found = mappings_find(&mappings, at);

			CHECK_NUMBER(found ? found->object : 0, objects[at]);
			CHECK_NUMBER(found ? mapping_offset(found, at) : 0, offsets[at]);
		}
	}
}

static void lines_of_proc_maps(void)
{
	struct mapped_file file;

	REQUIRE(proc_parse_mapping("7f00-7fff r-xp 00026000 fe:01 42     /opt/my app (deleted)",
				   &file));
	CHECK_NUMBER(file.start, 0x7f00);
	CHECK_NUMBER(file.end, 0x7fff);
	CHECK_NUMBER(file.offset, 0x26000);
	CHECK_NUMBER(file.inode, 42);
	CHECK_TEXT(file.path, "/opt/my app (deleted)");
	REQUIRE(proc_parse_mapping("1000-2000 rwxp 00000000 00:00 0 ", &file));
	CHECK_TEXT(file.path, "");
	CHECK(proc_parse_mapping("1000-2000 rw-p 00000000 00:00 0 [heap]", &file) && !file.is_code);
	CHECK(!proc_parse_mapping("1000-2000 r-xp", &file));
}

static const char *jit_name(const struct jit_map *map, uint64_t address)
{
	const struct symbol *symbol = symbol_history_find(&map->code, address);

	return symbol ? symbol->name : "none";
}

static void the_latest_line_of_a_jit_map_wins(void)
{
	struct jit_map *map = jit_map_new(getpid());

	REQUIRE(map);
	CHECK(jit_map_parse(map,
			    bytes_of("1000 100 old one\nnonsense\n\n2000 10\n"
				     "ffffffffffffffff 10 wraps\n0x1000 0x20 new one"),
			    5));
	CHECK_TEXT(jit_name(map, 0x101f), "new one");
	CHECK_TEXT(jit_name(map, 0x1020), "old one");
	CHECK_TEXT(jit_name(map, 0x1100), "none");
	CHECK_TEXT(jit_name(map, 0x2000), "none");
	CHECK_TEXT(jit_name(map, 0), "none");
	jit_map_free(map);
}

const struct test_case cases[] = {
	CASE(a_mapping_replaces_what_it_overlaps),
	CASE(lines_of_proc_maps),
	CASE(the_latest_line_of_a_jit_map_wins),
	{0},
};
