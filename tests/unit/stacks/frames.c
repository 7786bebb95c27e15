/* The side band's events and metadata, written and read back as frames. */
#include <event-parse.h>

#include "../harness.h"
#include "file/meta_codec.h"
#include "file/outbox.h"
#include "frames/frames.h"

#define KERNEL 0xffffffff81000000
#define LOADED 0x550000000000

struct trace {
	struct meta meta;
	struct outbox outbox;
	struct frames *frames;
	struct buffer text;
};

static const struct occasion by_10 = {.ts = 100, .pid = 10, .tgid = 10};
static const struct taken_stack asleep = {
	.kernel = {KERNEL + 0x01, KERNEL + 0x110, KERNEL + 0x210, KERNEL + 0x900},
	.kernel_depth = 4,
	.user = {{0x2010, 0x2040, 0x4010, 0x77}, {1, 1, 1, 0}, .depth = 4, .is_cut = true},
};

static void add_symbols(struct meta *meta)
{
	static const struct symbol kernel[] = {
		{KERNEL, 0x100, "perf_trace_sched_switch", .is_code = true},
		{KERNEL + 0x100, 0x100, "schedule", .is_code = true},
		{KERNEL + 0x200, 0x100, "ext4_sync_file", "ext4", .is_code = true},
		{KERNEL + 0x900, 0x8, "tasklist_lock"},
	};
	static const struct symbol user[] = {
		{0x2000, 0x40, "nap", .file = "app.c", .line = 7, .is_code = true},
		{0x4000, 0x80, "table"},
	};
	struct object_note *app = meta_set_object(meta, 1, "/opt/app", "abcd");

	REQUIRE(app);
	app->segments[app->segment_count++] = (struct object_segment){0x1010, 0x800, 0x2010};
	for (size_t i = 0; i < COUNT_OF(kernel); i++)
		REQUIRE(symtab_add(&meta->kernel, &kernel[i]));
	for (size_t i = 0; i < COUNT_OF(user); i++)
		REQUIRE(symtab_add(&app->symbols, &user[i]));
}

/* The metadata goes through its encoding on the way. */
static void trace_open(struct trace *trace)
{
	CLEANUP(meta_free) struct meta written = {.abi = {HOST_IS_BIG_ENDIAN, 8}};
	CLEANUP(ids_free) struct ids enabled = {0};
	struct error err;

	*trace = (struct trace){0};
	add_symbols(&written);
	REQUIRE(!outbox_declare(&trace->outbox, &written, ~0U, &enabled, &err));
	REQUIRE(!meta_merge(&trace->meta, &written, &err));
	trace->frames = frames_new(&trace->meta);
	REQUIRE(trace->frames);
}

static void trace_close(struct trace *trace)
{
	frames_free(trace->frames);
	outbox_free(&trace->outbox);
	meta_free(&trace->meta);
	buffer_free(&trace->text);
}

static const struct record *last_record(const struct trace *trace, size_t back)
{
	const struct batch *batch = &trace->outbox.by_cpu.items[0].batch;

	return &batch->records.items[batch->records.count - 1 - back];
}

static const char *describe(struct trace *trace, const struct record *record, struct stack *stack)
{
	REQUIRE(frames_read(trace->frames, catalog_get(&trace->meta.catalog, record->kind), record,
			    stack));
	trace->text.size = 0;
	for (uint32_t i = 0; i < stack->depth; i++)
		buffer_printf(&trace->text, "%s%s in %s", i ? ", " : "", stack->frames[i]->name,
			      stack->frames[i]->object_name);
	return buffer_text(&trace->text);
}

static void note_last(struct trace *trace)
{
	const struct record *record = last_record(trace, 0);

	REQUIRE(frames_note(trace->frames, catalog_get(&trace->meta.catalog, record->kind),
			    record));
}

static void map_app(struct trace *trace)
{
	struct mapping code = {LOADED + 0x2000, LOADED + 0x3000, .offset = 0x1000, .object = 1};

	outbox_add_mmap(&trace->outbox, &by_10, &code);
	note_last(trace);
}

static void an_address_outside_a_function_never_takes_its_name(void)
{
	CLEANUP(trace_close) struct trace trace;
	struct stack stack;

	trace_open(&trace);
	outbox_fill_stack(&trace.outbox, outbox_reserve(&trace.outbox, &by_10), &by_10, &asleep,
			  321);
	CHECK_TEXT(
		describe(&trace, last_record(&trace, 0), &stack),
		"schedule in [kernel], ext4_sync_file in [ext4], 0xffffffff81000900 in [kernel], "
		"nap in app, app+0x2040 in app, app+0x4010 in app, 0x77 in [unknown]");
	CHECK(stack.is_cut && stack.origin == STACK_AT_EVENT);
	CHECK_NUMBER(stack.cause, 321);
	CHECK_NUMBER(stack.kernel_depth, 3);
	CHECK_NUMBER(stack.frames[3]->function_start, 0x2000);
	CHECK_TEXT(stack.frames[3]->file, "app.c");
	CHECK_NUMBER(stack.frames[3]->line, 7);
}

static void a_sample_keeps_the_tracers_frames(void)
{
	CLEANUP(trace_close) struct trace trace;
	struct stack stack;

	trace_open(&trace);
	outbox_fill_sample(&trace.outbox, outbox_reserve(&trace.outbox, &by_10), &by_10, &asleep,
			   1ULL << 40, 1001001);
	CHECK(starts_with(describe(&trace, last_record(&trace, 0), &stack), "perf_trace_sched_sw"));
	CHECK_NUMBER(stack.period, 1ULL << 40);
	CHECK_NUMBER(stack.cpu_ns, 1001001);
}

static const char *variable(struct trace *trace, int32_t pid, uint64_t address)
{
	const char *name = frames_data_symbol(trace->frames, pid, address, 0);

	return name ? name : "none";
}

static void variables_follow_fork_and_exec(void)
{
	CLEANUP(trace_close) struct trace trace;

	trace_open(&trace);
	map_app(&trace);
	outbox_add_fork(&trace.outbox, &by_10, 11, 10);
	note_last(&trace);
	outbox_add_fork(&trace.outbox, &by_10, 12, 12);
	note_last(&trace);
	CHECK_TEXT(variable(&trace, 11, LOADED + 0x4040), "table+0x40");
	CHECK_TEXT(variable(&trace, 11, LOADED + 0x4080), "none");
	CHECK_TEXT(variable(&trace, 11, LOADED + 0x2010), "none");
	CHECK_TEXT(variable(&trace, 13, LOADED + 0x4000), "none");
	CHECK_TEXT(variable(&trace, 13, KERNEL + 0x900), "tasklist_lock");
	outbox_add_comm(&trace.outbox, &by_10, "other", true);
	note_last(&trace);
	CHECK_TEXT(variable(&trace, 10, LOADED + 0x4000), "none");
	CHECK_TEXT(variable(&trace, 12, LOADED + 0x4000), "table");
}

static const char *describe_ftrace(struct trace *trace, const char *name, const char *first_field,
				   const uint64_t words[10], struct stack *stack)
{
	CLEANUP(buffer_free) struct buffer format = {0};
	struct error err;

	buffer_printf(&format,
		      "name: %s\nID: 4\nformat:\n"
		      "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n"
		      "\tfield:int %s;\toffset:8;\tsize:4;\tsigned:1;\n"
		      "\tfield:unsigned long caller[8];\toffset:16;\tsize:64;\tsigned:0;\n",
		      name, first_field);
	REQUIRE(!catalog_add(&trace->meta.catalog, "ftrace", buffer_bytes(&format),
			     (struct abi){false, 8}, &err));
	return describe(trace, &(struct record){.data = (const char *)words, .size = 80, .kind = 4},
			stack);
}

/* In both, a return address just past a function belongs to that function. */
static void ftrace_kernel_stacks(void)
{
	CLEANUP(trace_close) struct trace trace;
	const uint64_t words[10] = {
		0, 4, KERNEL + 0x10, 0x7fffffff, KERNEL + 0x110, KERNEL + 0x200};
	struct stack stack;

	trace_open(&trace);
	CHECK_TEXT(describe_ftrace(&trace, "kernel_stack", "size", words, &stack),
		   "schedule in [kernel], schedule in [kernel]");
}

static void ftrace_user_stacks(void)
{
	CLEANUP(trace_close) struct trace trace;
	const uint64_t words[10] = {11ULL << 32, 10, LOADED + 0x2020, LOADED + 0x2040, 0x100};
	struct stack stack;

	trace_open(&trace);
	map_app(&trace);
	CHECK_TEXT(describe_ftrace(&trace, "user_stack", "tgid", words, &stack),
		   "nap in app, nap in app, 0xff in [unknown]");
	CHECK(!stack.is_cut);
}

static void a_damaged_record_is_read_within_its_bounds(void)
{
	CLEANUP(trace_close) struct trace trace;
	uint64_t seed = 3;
	struct stack stack;

	trace_open(&trace);
	outbox_fill_stack(&trace.outbox, outbox_reserve(&trace.outbox, &by_10), &by_10, &asleep, 1);
	for (int round = 0; round < 5000; round++) {
		struct record record = *last_record(&trace, 0);

		record.size = 1 + next_random(&seed) % record.size;

		AUTO(free) char *data = malloc(record.size);

		REQUIRE(data);
		record.data = memcpy(data, record.data, record.size);
		data[next_random(&seed) % record.size] = (char)next_random(&seed);
		describe(&trace, &record, &stack);
		REQUIRE(stack.depth <= record.size / 4);
	}
}

static void a_loss_comes_before_the_event_that_ends_it(void)
{
	CLEANUP(trace_close) struct trace trace;

	trace_open(&trace);
	outbox_add_fork(&trace.outbox, &by_10, 11, 10);
	outbox_add_loss(&trace.outbox, 0, 5);
	outbox_add_loss(&trace.outbox, 0, 2);
	trace.outbox.earliest = 300;
	outbox_add_fork(&trace.outbox, &by_10, 12, 10);
	CHECK_NUMBER(last_record(&trace, 1)->kind, RECORD_LOSS);
	CHECK_NUMBER(last_record(&trace, 1)->lost, 7);
	CHECK_NUMBER(last_record(&trace, 1)->ts, 100);
	CHECK_NUMBER(last_record(&trace, 0)->ts, 300);
}

static void check_printed(const struct trace *trace, const char *expected)
{
	const struct record *record = last_record(trace, 0);
	const char *format = catalog_get(&trace->meta.catalog, record->kind)->text;
	struct tep_record theirs = {.data = (void *)record->data, .size = record->size};
	struct tep_handle *tep = tep_alloc();
	struct trace_seq text;

	tep_set_long_size(tep, 8);
	CHECK(!tep_parse_event(tep, format, strlen(format), "ktr"));
	trace_seq_init(&text);
	tep_print_event(tep, &text, &theirs, "%s", TEP_PRINT_INFO);
	trace_seq_terminate(&text);
	CHECK_TEXT(text.buffer, expected);
	trace_seq_destroy(&text);
	tep_free(tep);
}

static void libtraceevent_prints_every_event(void)
{
	CLEANUP(trace_close) struct trace trace;
	const struct taken_stack stack = {{0xa, 0xb}, 2, {{0xc}, {3}, 1}};

	trace_open(&trace);
	outbox_fill_stack(&trace.outbox, outbox_reserve(&trace.outbox, &by_10), &by_10, &stack, 9);
	check_printed(&trace, "tgid=10 cause=9 cut=0 estimated=0 kernel=10 11 user=12 objects=3");
	outbox_fill_sample(&trace.outbox, outbox_reserve(&trace.outbox, &by_10), &by_10, &stack, 99,
			   99);
	check_printed(&trace, "tgid=10 period=99 cut=0 kernel=10 11 user=12 objects=3");
	map_app(&trace);
	check_printed(&trace,
		      "tgid=10 object=1 start=0x550000002000 end=0x550000003000 offset=0x1000");
	outbox_add_fork(&trace.outbox, &by_10, 11, 10);
	check_printed(&trace, "tgid=10 child_pid=11 child_tgid=10");
	outbox_add_comm(&trace.outbox, &by_10, "a name that is too long", true);
	check_printed(&trace, "tgid=10 exec=1 comm=a name that is ");
}

static void objects_travel_in_a_trace_dat_too(void)
{
	CLEANUP(meta_free) struct meta written = {0};
	CLEANUP(meta_free) struct meta read = {0};
	CLEANUP(buffer_free) struct buffer encoded = {0};
	struct error err;

	add_symbols(&written);
	meta_encode(&written, META_BEYOND_DAT, &encoded);
	REQUIRE(!meta_decode(&read, buffer_bytes(&encoded), &err));

	struct object_note *app = meta_object(&read, 1);

	CHECK_TEXT(app->build_id, "abcd");
	CHECK_NUMBER(object_address(app, 0x1020), 0x2020);
	CHECK(symtab_find_code(&app->symbols, 0x2020, 0));
}

static void later_symbols_leave_an_object_as_it_was_described(void)
{
	CLEANUP(trace_close) struct trace trace;
	CLEANUP(meta_free) struct meta news = {0};
	struct error err;

	trace_open(&trace);
	REQUIRE(symtab_add(&meta_object(&news, 1)->symbols, &(struct symbol){0x5000, 8, "late"}));
	REQUIRE(!meta_merge(&trace.meta, &news, &err));
	map_app(&trace);
	CHECK_TEXT(meta_object(&trace.meta, 1)->path, "/opt/app");
	CHECK_TEXT(variable(&trace, 10, LOADED + 0x5000), "late");
}

const struct test_case cases[] = {
	CASE(later_symbols_leave_an_object_as_it_was_described),
	CASE(an_address_outside_a_function_never_takes_its_name),
	CASE(a_sample_keeps_the_tracers_frames),
	CASE(variables_follow_fork_and_exec),
	CASE(ftrace_kernel_stacks),
	CASE(ftrace_user_stacks),
	CASE(a_damaged_record_is_read_within_its_bounds),
	CASE(a_loss_comes_before_the_event_that_ends_it),
	CASE(libtraceevent_prints_every_event),
	CASE(objects_travel_in_a_trace_dat_too),
	{0},
};
