/* Whatever a reader skips, each event's task has the name that was last given to it. */
#include "recording.h"
#include "stream/stream.h"

#define NAMING_ID 9
#define FIRST_PID 100
#define LIVE_TASKS 5
#define MOST_PIDS 6000
#define MOST_EVENTS 400000

struct payload {
	uint16_t id, flags;
	int32_t common_pid;
	char comm[16];
	int32_t pid;
};

/* All but `events` and `pids` are of the form "one event in so many". */
struct plot {
	size_t events, pids;
	size_t mark, rename, birth, block_end;
};

struct story {
	struct plot plot;
	struct buffer file;
	char current[MOST_PIDS];
	char names[MOST_EVENTS][2]; /* by time: of the task whose mark is there */
};

static void write_meta(struct sink *sink, uint64_t *seed)
{
#define COMMON "format:\n\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
	static const char naming[] = "name: sched_waking\nID: 9\n" COMMON
				     "\tfield:char comm[16];\toffset:8;\tsize:16;\tsigned:0;\n"
				     "\tfield:pid_t pid;\toffset:24;\tsize:4;\tsigned:1;\n";
	CLEANUP(meta_free) struct meta meta = {.abi = {HOST_IS_BIG_ENDIAN, 8}};
	struct error err;

	REQUIRE(meta_buffer(&meta, 0));
	REQUIRE(!catalog_add(&meta.catalog, "sched", bytes_of(naming), meta.abi, &err));
	REQUIRE(!catalog_add(&meta.catalog, "test", bytes_of("name: mark\nID: 7\n" COMMON),
			     meta.abi, &err));
	/* A task's entry has its first name, or a later one, or there is none. */
	for (int32_t pid = FIRST_PID; pid < FIRST_PID + LIVE_TASKS; pid++)
		if (next_random(seed) % 3)
			REQUIRE(meta_set_task(&meta, pid, pid,
					      bytes_of(next_random(seed) % 2 ? "a" : "b")));
	REQUIRE(!sink_meta(sink, &meta, &err));
}

/* Each task is named before its first mark. Some go back to an earlier name. */
static struct payload next_event(struct story *story, size_t ts, uint64_t *seed)
{
	const struct plot *plot = &story->plot;
	size_t task = (ts / plot->birth + next_random(seed) % LIVE_TASKS) % plot->pids;
	struct payload event = {NAMING_ID, .pid = FIRST_PID + (int32_t)task};
	char *name = &story->current[task];

	if (*name && next_random(seed) % plot->mark == 0) {
		story->names[ts][0] = *name;
		return (struct payload){EVENT_ID, .common_pid = event.pid};
	}
	if (!*name || next_random(seed) % plot->rename == 0)
		*name = (char)('a' + next_random(seed) % 4);
	event.comm[0] = *name;
	return event;
}

static void end_block(struct sink *sink, struct batch lanes[3], struct batch *lane, uint64_t now)
{
	struct error err;

	REQUIRE(!sink_batch(sink, lane, &err));
	batch_clear(lane);
	for (size_t i = 0; i < 3; i++)
		if (lanes[i].records.count)
			now = MIN(now, lanes[i].records.items[0].ts);
	REQUIRE(!sink_watermark(sink, now, &err));
}

static void make_story(struct story *story, uint64_t *seed)
{
	AUTO(close) int fd = memfd_create("story", 0);
	struct error err;
	AUTO(sink_free) struct sink *sink = ktr_sink_open(fd, &err);
	struct batch lanes[3] = {{.cpu = 0}, {.cpu = 1}, {.cpu = 2}};

	REQUIRE(sink);
	write_meta(sink, seed);
	for (size_t ts = 0; ts < story->plot.events; ts++) {
		struct payload event = next_event(story, ts, seed);
		struct batch *lane = &lanes[next_random(seed) % COUNT_OF(lanes)];

		REQUIRE(batch_add_copy(
			lane, &(struct record){ts, {(char *)&event}, sizeof(event), event.id}));
		if (next_random(seed) % story->plot.block_end == 0)
			end_block(sink, lanes, lane, ts);
	}
	for (size_t i = 0; i < COUNT_OF(lanes); i++) {
		REQUIRE(!sink_batch(sink, &lanes[i], &err));
		batch_free(&lanes[i]);
	}
	REQUIRE(!sink_finish(sink, &err));
	size_t size = sink->bytes_written;

	REQUIRE(pread_all(fd, buffer_extend(&story->file, size), size, 0) == (ssize_t)size);
}

/* Returns how many events the source gave. */
static size_t check_marks(const struct story *story, uint64_t from)
{
	AUTO(source_close) struct source *source = open_bytes(buffer_bytes(&story->file), false);
	CLEANUP(selection_free) struct selection asked = {.from = {true, false, from}};
	CLEANUP(stream_close) struct stream stream = {0};
	size_t given = 0, marks = 0;
	struct error err;
	struct item item;

	REQUIRE(source && strings_add(&asked.events, "mark"));
	REQUIRE(!stream_open(&stream, source, &asked, &err) && !stream_narrow(&stream, &err));
	for (; stream_next(&stream, &item, &err) > 0; given++) {
		if (selects_item(&stream.selector, &item)) {
			CHECK_TEXT(item.task->comm, story->names[item.ts]);
			marks++;
		}
	}
	for (size_t ts = from; ts < story->plot.events; ts++)
		marks -= !!*story->names[ts];
	CHECK_NUMBER(marks, 0);
	CHECK_NUMBER(source->census.events, story->plot.events);
	return given;
}

/* Returns how many in a hundred events the source gave. */
static size_t check_plot(struct plot plot, size_t rounds)
{
	uint64_t seed = 11;
	size_t given = 0;

	for (size_t round = 0; round < rounds; round++) {
		AUTO(free) struct story *story = calloc(1, sizeof(*story));

		REQUIRE(story);
		story->plot = plot;
		make_story(story, &seed);
		given += check_marks(story, 0);
		check_marks(story, next_random(&seed) % plot.events);
		buffer_free(&story->file);
	}
	return given * 100 / (rounds * plot.events);
}

static void names_survive_skipping_in_small_blocks(void)
{
	CHECK(check_plot((struct plot){4000, LIVE_TASKS, 50, 800, SIZE_MAX, 20}, 100) < 30);
}

static void names_survive_when_they_keep_changing(void)
{
	check_plot((struct plot){40000, 50, 100, 30, 40, 2000}, 5);
	check_plot((struct plot){40000, 50, 100, 3000, 400, 2000}, 10);
}

/* Pids come round again, and there are more names than the writer keeps. */
static void a_rare_event_is_found_while_tasks_keep_starting(void)
{
	CHECK(check_plot((struct plot){MOST_EVENTS, MOST_PIDS, 200, 50000, 60, 4000}, 1) < 15);
}

static void a_common_event_needs_few_others(void)
{
	CHECK(check_plot((struct plot){100000, MOST_PIDS, 4, 50000, 60, 4000}, 2) < 40);
}

const struct test_case cases[] = {
	CASE(names_survive_skipping_in_small_blocks),
	CASE(names_survive_when_they_keep_changing),
	CASE(a_rare_event_is_found_while_tasks_keep_starting),
	CASE(a_common_event_needs_few_others),
	{0},
};
