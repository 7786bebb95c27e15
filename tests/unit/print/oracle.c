/* libtraceevent as an independent reader of a real kernel's formats, and of filters. */
#include <event-parse.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#include "base/io.h"
#include "filter/filter.h"
#include "sample.h"

#define RECORD_SIZE 1024
#define DYNAMIC_AT 512
#define ROUNDS 50

/* The same formats, as each of the two has parsed them. */
struct both {
	struct meta meta;
	struct tep_handle *tep;
};

static void both_free(struct both *both)
{
	meta_free(&both->meta);
	tep_free(both->tep);
}

static void load(struct both *both)
{
	CLEANUP(buffer_free) struct buffer file = {0};
	struct error err;

	both->tep = tep_alloc();
	REQUIRE(both->tep && !read_file(FIXTURES "/formats-x86_64.txt", &file));
	tep_set_long_size(both->tep, 8);
	tep_set_file_bigendian(both->tep, TEP_LITTLE_ENDIAN);
	for (const char *at = buffer_text(&file), *end; *at; at = end) {
		end = strstr(at, "\nname: ");
		end = end ? end + 1 : at + strlen(at);
		REQUIRE(!catalog_add(&both->meta.catalog, "test", (struct bytes){at, end - at},
				     LITTLE_64, &err));
		REQUIRE(!tep_parse_event(both->tep, at, end - at, "test"));
	}
	REQUIRE(both->meta.catalog.formats.count >= 20);
}

static size_t check_fields(const struct fields *ours, const struct tep_format_field *theirs)
{
	size_t count = 0;

	for (; theirs; theirs = theirs->next, count++) {
		const struct field *field = fields_find(ours, theirs->name);

		REQUIRE(field);
		CHECK_NUMBER(field->offset, theirs->offset);
		CHECK_NUMBER(field->size, theirs->size);
		CHECK_NUMBER(field->is_signed, !!(theirs->flags & TEP_FIELD_IS_SIGNED));
		CHECK_NUMBER(field->is_pointer, !!(theirs->flags & TEP_FIELD_IS_POINTER));
		CHECK_NUMBER(field->shape != FIELD_NUMBER, !!(theirs->flags & TEP_FIELD_IS_ARRAY));
		CHECK_NUMBER(field->place == FIELD_DATA_LOC,
			     !!(theirs->flags & TEP_FIELD_IS_DYNAMIC));
		if (theirs->arraylen)
			CHECK_NUMBER(field->element_size, theirs->size / theirs->arraylen);
	}
	return count;
}

static void fields_agree(void)
{
	CLEANUP(both_free) struct both both = {0};

	load(&both);
	array_each (entry, &both.meta.catalog.formats) {
		const struct format *format = *entry;
		const struct tep_event *event = tep_find_event(both.tep, (int)format->id);

		REQUIRE(event);
		CHECK_TEXT(format->name, event->name);
		CHECK_NUMBER(check_fields(&format->common, event->format.common_fields),
			     format->common.count);
		CHECK_NUMBER(check_fields(&format->fields, event->format.fields),
			     format->fields.count);
	}
}

/*
 * Numbers are of every magnitude. But none is negative, where the library is careless with types,
 * and a byte is at most 31, since the library lets a length run past its array.
 */
static void fill_record(char *data, const struct format *format, uint64_t *seed)
{
	memset(data, 0, RECORD_SIZE);
	store_uint(data, format->id, 2, false);
	snprintf(data + DYNAMIC_AT, 16, "text-%u", (unsigned)(next_random(seed) % 4));
	array_each (field, &format->fields) {
		unsigned bits = 1 + next_random(seed) % (8 * field->element_size - 3);

		if (field->place == FIELD_DATA_LOC)
			store_uint(data + field->offset, 7 << 16 | DYNAMIC_AT, 4, false);
		else if (field->shape == FIELD_STRING)
			snprintf(data + field->offset, field->size, "task-%u", bits);
		else
			for (size_t at = 0; at < field->size; at += field->element_size)
				store_uint(data + field->offset + at,
					   next_random(seed) >> (64 - bits), field->element_size,
					   false);
	}
}

static void text_agrees(void)
{
	CLEANUP(both_free) struct both both = {0};
	char data[RECORD_SIZE];
	uint64_t seed = 1;

	load(&both);
	array_each (format, &both.meta.catalog.formats) {
		for (int round = 0; round < ROUNDS; round++) {
			struct tep_record theirs = {.data = data, .size = sizeof(data)};
			struct record ours = {.data = data, .size = sizeof(data)};
			struct trace_seq expected;

			fill_record(data, *format, &seed);
			trace_seq_init(&expected);
			tep_print_event(both.tep, &expected, &theirs, "%s", TEP_PRINT_INFO);
			trace_seq_terminate(&expected);

			AUTO(free) char *text = print_record(&both.meta, *format, ours, false);

			CHECK_TEXT(text, expected.buffer);
			trace_seq_destroy(&expected);
		}
	}
}

/* The library's parser leaks two bytes, which is not this test's concern. */
static bool add_their_filter(struct tep_event_filter *filter, const char *text)
{
#ifdef __SANITIZE_ADDRESS__
	__lsan_disable();
#endif
	bool added = !tep_filter_add_filter_str(filter, text);

#ifdef __SANITIZE_ADDRESS__
	__lsan_enable();
#endif
	return added;
}

static void check_filter(struct both *both, const char *text)
{
	const struct format *format = catalog_find(&both->meta.catalog, "sched_switch");
	struct tep_event_filter *theirs = tep_filter_alloc(both->tep);
	struct error err;
	struct filter *ours = filter_compile(&both->meta, text, &err);
	char data[RECORD_SIZE];
	uint64_t seed = 2;
	int matches = 0;

	REQUIRE(format && ours && theirs && add_their_filter(theirs, text));
	for (int round = 0; round < 1000; round++) {
		struct tep_record record = {.data = data, .size = sizeof(data)};

		fill_record(data, format, &seed);

		bool matched = filter_matches(
			ours,
			&(struct record){.data = data, .size = sizeof(data), .kind = format->id}, 0,
			"");

		CHECK_NUMBER(matched, tep_filter_match(theirs, &record) == TEP_ERRNO__FILTER_MATCH);
		matches += matched;
	}
	CHECK(matches > 0 && matches < 1000);
	filter_free(ours);
	tep_filter_free(theirs);
}

static void filters_agree(void)
{
	CLEANUP(both_free) struct both both = {0};

	load(&both);
	check_filter(&both, "sched_switch: prev_pid < 100 || next_pid >= 0x10000");
	check_filter(&both, "test/sched_switch: (prev_state & 2) && !(next_prio <= 120)");
	check_filter(&both,
		     "sched_switch: prev_comm == \"task-3\" || next_comm =~ \"^TASK-[12]$\"");
	check_filter(&both, "sched_switch,sched_waking: next_comm !~ \"[1-4]\" && prev_pid != 0");
}

const struct test_case cases[] = {
	CASE(fields_agree),
	CASE(text_agrees),
	CASE(filters_agree),
	{0},
};
