/* Whatever a reader skips, each event's task has the name that was last given to it. */
#include "recording.h"
#include "stream/stream.h"

#define NAMING_ID 9
#define FIRST_PID 100
#define TASKS 5
#define EVENTS 4000

struct payload {
	uint16_t id, flags;
	int32_t common_pid;
	char comm[16];
	int32_t pid;
};

struct story {
	struct buffer file;
	char names[EVENTS][16]; /* by time: of the task whose mark is there */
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
	for (int32_t pid = FIRST_PID; pid < FIRST_PID + TASKS; pid++)
		if (next_random(seed) % 3)
			REQUIRE(meta_set_task(&meta, pid, pid,
					      bytes_of(next_random(seed) % 2 ? "a" : "b")));
	REQUIRE(!sink_meta(sink, &meta, &err));
}

/* Each task is named before its first mark. Some go back to an earlier name. */
static struct payload next_event(struct story *story, char names[TASKS][16], size_t ts,
				 uint64_t *seed)
{
	size_t task = ts < TASKS ? ts : next_random(seed) % TASKS;
	struct payload event = {NAMING_ID, .pid = FIRST_PID + (int32_t)task};

	if (ts >= TASKS && next_random(seed) % 50 == 0) {
		memcpy(story->names[ts], names[task], 16);
		return (struct payload){EVENT_ID, .common_pid = event.pid};
	}
	if (ts < TASKS)
		names[task][0] = 'a';
	else if (next_random(seed) % 800 == 0)
		names[task][0] = (char)('a' + next_random(seed) % 4);
	memcpy(event.comm, names[task], 16);
	return event;
}

static void make_story(struct story *story, uint64_t *seed)
{
	AUTO(close) int fd = memfd_create("story", 0);
	struct error err;
	AUTO(sink_free) struct sink *sink = ktr_sink_open(fd, &err);
	struct batch lanes[3] = {{.cpu = 0}, {.cpu = 1}, {.cpu = 2}};
	char names[TASKS][16] = {0};

	REQUIRE(sink);
	write_meta(sink, seed);
	for (size_t ts = 0; ts < EVENTS; ts++) {
		struct payload event = next_event(story, names, ts, seed);
		struct batch *lane = &lanes[next_random(seed) % COUNT_OF(lanes)];

		REQUIRE(batch_add_copy(
			lane, &(struct record){ts, {(char *)&event}, sizeof(event), event.id}));
		if (next_random(seed) % 20 == 0) {
			REQUIRE(!sink_batch(sink, lane, &err));
			batch_clear(lane);
		}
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
	for (size_t ts = from; ts < EVENTS; ts++)
		marks -= !!*story->names[ts];
	CHECK_NUMBER(marks, 0);
	CHECK_NUMBER(source->census.events, EVENTS);
	return given;
}

static void names_survive_skipping(void)
{
	const size_t rounds = 100;
	uint64_t seed = 11;
	size_t given = 0;

	for (size_t round = 0; round < rounds; round++) {
		AUTO(free) struct story *story = calloc(1, sizeof(*story));

		REQUIRE(story);
		make_story(story, &seed);
		given += check_marks(story, 0);
		check_marks(story, next_random(&seed) % EVENTS);
		buffer_free(&story->file);
	}
	CHECK(given < rounds * EVENTS / 2);
}

const struct test_case cases[] = {
	CASE(names_survive_skipping),
	{0},
};
