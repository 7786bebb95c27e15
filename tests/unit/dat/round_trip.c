/* What goes into a trace.dat comes back. tests/cli/test_dat.py holds both ends to trace-cmd. */
#include "sample.h"

static const struct abi machines[] = {{false, 8}, {false, 4}, {true, 8}, {true, 4}};

static void add_loss(struct sample *sample, int lane, uint64_t lost)
{
	struct batch *batch = &sample->lanes[lane];
	size_t count = batch->records.count;
	struct record loss = {.ts = count ? batch->records.items[count - 1].ts : 0,
			      .lost = lost,
			      .kind = RECORD_LOSS};

	REQUIRE(batch_add_copy(batch, &loss));
}

/* Returns the size of the file's pages. */
static uint32_t check_round_trip(struct sample *sample, int version, bool is_ordered)
{
	AUTO(close) int fd = sample_write(sample, version);
	AUTO(source_close) struct source *source = sample_open(fd);
	struct error err;

	REQUIRE(source);
	for (int pass = 0; pass < 2; pass++) {
		CLEANUP(sample_free) struct sample back = {0};

		CHECK(sample_read(source, &back) || !is_ordered);
		CHECK(same_records(sample, &back));
		REQUIRE(!source_rewind(source, &err));
	}
	CHECK_NUMBER(source->faults.count, 0);
	return source->meta.buffers.items[0].page_size;
}

static void random_records_come_back(void)
{
	uint64_t seed = 1;

	for (int round = 0; round < 8; round++) {
		CLEANUP(sample_free) struct sample sample;
		uint64_t ts = 1;

		sample_start(&sample, machines[round / 2]);
		for (int i = 0; i < 20000; i++) {
			/* Lane 0 is busy enough for several chunks, and lane 1 stays empty. */
			int lane = i % 2 ? 0 : 2 + next_random(&seed) % (SAMPLE_LANES - 2);
			uint64_t dice = next_random(&seed);

			ts += next_random(&seed) % (dice % 50 ? 3000 : 1ULL << 29);
			if (dice % 301 == 0)
				add_loss(&sample, lane, next_random(&seed) % 3);
			sample_add(&sample, lane, ts,
				   4 + next_random(&seed) % (dice % 97 ? 40 : 1000) * 4);
		}
		add_loss(&sample, 0, 5);
		CHECK_NUMBER(check_round_trip(&sample, 6 + round % 2, true), 4096);
	}
}

static void any_step_in_time_comes_back(void)
{
	static const uint64_t times[] = {
		0,          0,          (1 << 27) - 1,    (2 << 27) - 1,    5,
		1ULL << 58, 1ULL << 40, (1ULL << 59) - 1, (1ULL << 59) + 9, 1ULL << 59,
		3,          1ULL << 62, (1ULL << 62) - 1, UINT64_MAX,       1,
	};

	for (size_t machine = 0; machine < COUNT_OF(machines); machine++) {
		CLEANUP(sample_free) struct sample sample;

		sample_start(&sample, machines[machine]);
		for (size_t i = 0; i < COUNT_OF(times); i++)
			sample_add(&sample, 0, times[i], 8);
		check_round_trip(&sample, 7, false);
	}
}

static void pages_grow_for_the_largest_record(void)
{
	static const struct {
		uint32_t record_size;
		uint32_t lost;
		uint32_t page_size;
	} rows[] = {
		{4072, 0, 4096},
		{4076, 0, 8192},
		{4064, 9, 4096},
		{4068, 9, 8192}, /* the count takes room too */
		{MAX_RECORD_SIZE, 0, 2 * MAX_RECORD_SIZE},
	};

	for (size_t row = 0; row < COUNT_OF(rows); row++) {
		CLEANUP(sample_free) struct sample sample;

		sample_start(&sample, machines[0]);
		add_loss(&sample, 0, 3);
		for (int i = 0; i < 30000; i++)
			sample_add(&sample, i % 5 ? 0 : 4, 100 + i, 32);
		if (rows[row].lost)
			add_loss(&sample, 4, rows[row].lost);
		sample_add(&sample, 4, 50000, rows[row].record_size);
		CHECK_NUMBER(check_round_trip(&sample, 6 + row % 2, true), rows[row].page_size);
	}
}

static void describe(struct meta *meta)
{
	struct probe_note probe = {.role = PROBE_RETURN, .function = "parse", .object = "/bin/x"};
	struct symbol symbol = {.start = 0xc0001000, .size = 0x40, .name = "idle", .is_code = true};
	struct trace_buffer *buffer = &meta->buffers.items[1];

	snprintf(buffer->name, sizeof(buffer->name), "machine");
	buffer->coverage = COVERS_TASKS;
	REQUIRE(array_add(&buffer->pids, 42));
	REQUIRE(meta_set(meta, META_COMMAND, bytes_of("ktr record")));
	REQUIRE(meta_set_task(meta, 42, 40, bytes_of("two\nlines")));
	REQUIRE(meta_set_probe(meta, SAMPLE_EVENT, &probe));
	REQUIRE(meta_set_printk(meta, 0xc0002000, bytes_of("\"%s\"\t\\n\n")));
	REQUIRE(meta_set_lane_stats(meta, 1, 2, (struct lane_stats){.overrun = 3, .dropped = 4}));
	REQUIRE(symtab_add(&meta->kernel, &symbol));
}

static void metadata_comes_back(void)
{
	for (int version = 6; version <= 7; version++) {
		CLEANUP(sample_free) struct sample sample;

		sample_start(&sample, machines[3]);
		describe(&sample.meta);

		AUTO(close) int fd = sample_write(&sample, version);
		AUTO(source_close) struct source *source = sample_open(fd);

		REQUIRE(source && source->meta.buffers.count == 2);

		struct meta *meta = &source->meta;
		const struct task_note *task = map_get(&meta->tasks, 42);
		const struct probe_note *probe = map_get(&meta->probes, SAMPLE_EVENT);
		const struct lane_stats *stats = map_get(&meta->lane_stats, map_pair(1, 2));

		REQUIRE(task && probe && stats && symtab_find(&meta->kernel, 0xc000103f, 0));
		CHECK(!symtab_find(&meta->kernel, 0xc0001040, 0));
		CHECK(meta->abi.big_endian && meta->abi.long_size == 4);
		CHECK_TEXT(meta->buffers.items[1].name, "machine");
		CHECK(ids_contain(&meta->buffers.items[1].pids, 42));
		CHECK_TEXT(meta_get(meta, META_COMMAND), "ktr record");
		CHECK(!meta_get(meta, META_KERNEL));
		CHECK_TEXT(task->comm, "two\nlines");
		CHECK_NUMBER(task->tgid, 40);
		CHECK_TEXT(probe->function, "parse");
		CHECK_TEXT(map_get(&meta->printk, 0xc0002000), "\"%s\"\t\\n\n");
		CHECK(stats->overrun == 3 && stats->dropped == 4);
		CHECK(catalog_find(&meta->catalog, "test:blob"));
	}
}

const struct test_case cases[] = {
	CASE(random_records_come_back),
	CASE(any_step_in_time_comes_back),
	CASE(pages_grow_for_the_largest_record),
	CASE(metadata_comes_back),
	{0},
};
