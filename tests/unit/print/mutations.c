/* Seeded damage to print formats, records and filters. The sanitizers judge most of it. */
#include "filter/filter.h"
#include "print/conversion.h"
#include "sample.h"

#define ROUNDS 20000
#define PICK(array, seed) ((array)[next_random(seed) % COUNT_OF(array)])

static const char *const prints[] = {
	"\"%s %-8s %*d %.*s\", REC->name, __get_str(path), REC->byte, REC->neg, REC->tiny, REC->why",
	"\"%s\", REC->byte & 7 ? __print_flags(REC->wide, \"|\", {1 << 3, \"A\"}, {2UL, \"B\"}) : \"R\"",
	"\"%s %s\", __print_symbolic(REC->neg, {-5, \"E\"}, { }), __get_bitmask(mask)",
	"\"%s %s\", __print_hex(REC->data + 1, REC->big), __print_array(REC->data, REC->byte, 4)",
	"\"%pI6c %pISpfsc %pM %pU %*ph\", REC->data, REC->data, &REC->wide, REC->data, 9, REC->name",
	"\"%pS %*pbl %pa %#llo\", (void *)REC->ip, REC->big, REC->data, &REC->ip, REC->wide >> 3",
	"\"%d %c\", REC->wide / REC->neg % REC->tiny << REC->zero, *(s16 *)&REC->data[REC->zero]",
	"\"%s\", ({ char *s; switch (REC->zero) { case 0: s = \"a\"; break; default: s = 0; } s; })",
	"\"%zu %s\", sizeof(typeof(REC->neg)) + sizeof REC->data, f(p, __get_rel_str(near), '\\n')",
	"\"(%lx) s=\\\"%s\\\" __ktr_sp=%Lx\", REC->__probe_ip, __get_str(path), REC->__ktr_sp",
};

static const char *const filters[] = {
	"neg < -1 && (big & 0x10 || !(name ~ \"f*[a-z]\"))",
	"test:sample, test/s*: path =~ '^/(b|c)+' || COMM != bash",
	"ip.function == first && why ~ S* && CPU >= 010 && near !~ x",
};

/* Changes a byte, drops a stretch, or splices in a stretch of another text. */
static void mutate(struct buffer *text, const char *donor, uint64_t *seed)
{
	static const char marks[] = "()[]{}\"'\\%*&|<>=!~?:,;.-+/ 019xlpsu\xff";
	size_t at = next_random(seed) % (text->size + 1), from = next_random(seed) % strlen(donor);
	size_t length = next_random(seed) % 12, dropped = 0;
	struct buffer changed = {0};

	buffer_add(&changed, text->data, at);
	switch (next_random(seed) % 3) {
	case 0:
		buffer_add_char(&changed, marks[next_random(seed) % strlen(marks)]);
		dropped = 1;
		break;
	case 1:
		dropped = length;
		break;
	default:
		buffer_add(&changed, donor + from, strnlen(donor + from, length));
	}
	at = MIN(at + dropped, text->size);
	buffer_add(&changed, text->data + at, text->size - at);
	buffer_free(text);
	*text = changed;
}

/* In a block of its exact size, so that a read past it is seen. The caller frees `data`. */
static struct record damaged_record(uint64_t *seed)
{
	struct sample sample = sample_make(LITTLE_64);
	size_t size = next_random(seed) % 2 ? sizeof(sample.bytes) : 4 + next_random(seed) % 32 * 4;
	char *data = malloc(size);

	REQUIRE(data);
	for (uint64_t count = next_random(seed) % 16; count; count--)
		put(&sample, next_random(seed) % sizeof(sample.bytes), 1, next_random(seed));
	return (struct record){.data = memcpy(data, sample.bytes, size), .size = size, .kind = 1};
}

static void print_damaged(struct meta *meta, const struct format *format, uint64_t *seed)
{
	struct record record = damaged_record(seed);
	AUTO(free) char *text = print_record(meta, format, record, false);

	CHECK(text && strlen(text) <= MAX_TEXT);
	free((void *)record.data);
}

static struct abi any_abi(uint64_t *seed)
{
	static const struct abi abis[] = {{false, 8}, {false, 8}, {false, 4}, {true, 8}, {true, 4}};

	return PICK(abis, seed);
}

static void print_formats_survive(void)
{
	CLEANUP(meta_free) struct meta meta = {0};
	uint64_t seed = 1;

	add_symbols(&meta);
	for (int round = 0; round < ROUNDS; round++) {
		CLEANUP(buffer_free) struct buffer print = {0}, fields = {0};

		buffer_add_text(&print, PICK(prints, &seed));
		buffer_add_text(&fields, SAMPLE_FIELDS FIELD("unsigned long __probe_ip", 32, 8, 0)
						 FIELD("u64 __ktr_sp", 24, 8, 0));
		for (uint64_t count = next_random(&seed) % 4; count; count--)
			mutate(&print, PICK(prints, &seed), &seed);
		if (round % 4 == 0)
			mutate(&fields, SAMPLE_FIELDS, &seed);
		print_damaged(&meta,
			      add_event(&meta, any_abi(&seed), "test", "sample",
					buffer_text(&fields), buffer_text(&print)),
			      &seed);
		catalog_free(&meta.catalog);
	}
}

static void special_events_survive(void)
{
	static const char *const names[] = {
		"function",       "print",       "bputs",        "bprint",     "bprint",
		"bprint",         "raw_data",    "kernel_stack", "user_stack", "funcgraph_entry",
		"funcgraph_exit", "sys_enter_x", "sys_exit_x",
	};
	static const char all_fields[] = FIELD("int nr", 8, 4, 1)
		FIELD("unsigned long ip", 32, 8, 0) FIELD("unsigned long parent_ip", 24, 8, 0)
			FIELD("unsigned long func", 32, 8, 0) FIELD("char * str", 40, 8, 0)
				FIELD("char * fmt", 40, 8, 0) FIELD("int id", 8, 4, 1) FIELD(
					"int depth", 12, 4, 1) FIELD("u64 calltime", 24, 8, 0)
					FIELD("long ret", 24, 8, 1) FIELD("u64 rettime", 56, 8, 0)
						FIELD("u32 buf[]", 48, 0, 0)
							FIELD("unsigned long caller[8]", 48, 64, 0);
	uint64_t seed = 2;

	for (int round = 0; round < ROUNDS; round++) {
		CLEANUP(meta_free) struct meta meta = {0};
		CLEANUP(buffer_free) struct buffer printk = {0}, fields = {0};
		const char *name = PICK(names, &seed);

		buffer_add_text(&printk, "%hhd %*.*s %lld %c %pS %pI4 %hx %-9p %%");
		buffer_add_text(&fields, all_fields);
		mutate(&printk, PICK(prints, &seed), &seed);
		mutate(&fields, all_fields, &seed);
		REQUIRE(meta_set_printk(&meta, STRING_AT, buffer_bytes(&printk)));
		print_damaged(&meta,
			      add_event(&meta, any_abi(&seed),
					starts_with(name, "sys_") ? "syscalls" : "ftrace", name,
					buffer_text(&fields), ""),
			      &seed);
	}
}

static void filters_compile_or_say_why_not(void)
{
	CLEANUP(meta_free) struct meta meta = {0};
	uint64_t seed = 3;
	int compiled = 0;

	add_symbols(&meta);
	add_event(&meta, LITTLE_64, "test", "sample", SAMPLE_FIELDS, "");
	for (int round = 0; round < ROUNDS; round++) {
		CLEANUP(buffer_free) struct buffer text = {0};
		struct record record = damaged_record(&seed);
		struct error err = {0};

		buffer_add_text(&text, PICK(filters, &seed));
		for (uint64_t count = 1 + next_random(&seed) % 3; count; count--)
			mutate(&text, PICK(filters, &seed), &seed);

		struct filter *filter = filter_compile(&meta, buffer_text(&text), &err);

		if (filter)
			filter_matches(filter, &record, 0, "bash");
		CHECK(filter || (err.is_usage && strchr(err.message, '^')));
		compiled += filter != NULL;
		filter_free(filter);
		free((void *)record.data);
	}
	CHECK(compiled > ROUNDS / 20);
}

const struct test_case cases[] = {
	CASE(print_formats_survive),
	CASE(special_events_survive),
	CASE(filters_compile_or_say_why_not),
	{0},
};
