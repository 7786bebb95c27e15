/* What a window keeps and forgets over a long recording, and what is saved of it. */
#include "frames/spaces.h"
#include "session/flight/excerpt.h"
#include "story.h"
#include "stream/stream.h"

#define LANES 3
#define STEP_NS NS_PER_MS
#define SECONDS 60
#define SERVER 7
#define SERVER_OBJECT 1
#define BRIEF(second) (1000 + (second)) /* the task, and the object, of that second alone */
#define LOSS_SECOND 55

#define AT(second) (STORY_START + (second)*NS_PER_S)

static void ignore_watermark(void *context, uint64_t ts)
{
}

/* The server is mapped and named every fifth second, as a recorder would. */
static void write_side(struct sink *sink, struct outbox *outbox, uint32_t second)
{
	CLEANUP(meta_free) struct meta news = {0};
	struct occasion server = {AT(second), 0, SERVER, SERVER};
	struct taken_stack stack = {.user = {.depth = 1, .objects = {BRIEF(second)}}};
	struct error err;

	if (second % 5 == 0) {
		outbox_add_mmap(outbox, &server,
				&(struct mapping){0x1000, 0x2000, 0, SERVER_OBJECT});
		REQUIRE(meta_set_task(&news, SERVER, SERVER, bytes_of("server")));
	}
	REQUIRE(second || meta_set_object(&news, SERVER_OBJECT, "/server", ""));
	server.ts += NS_PER_S / 2;
	outbox_fill_sample(outbox, outbox_reserve(outbox, &server), &server, &stack, 1, 1);
	REQUIRE(meta_set_task(&news, BRIEF(second), 0, bytes_of("brief")));
	REQUIRE(meta_set_object(&news, BRIEF(second), "/brief", ""));
	meta_object(&news, BRIEF(second))->retired_at = AT(second + 1);
	outbox_set_aside(outbox, false);
	REQUIRE(!outbox_send_aside(outbox, sink, &err) && !sink_meta(sink, &news, &err));
}

/* Each lane has an event every step. Their numbers are random, so that they take room. */
static struct window *record(uint64_t length_ns, uint64_t capacity)
{
	struct window *window =
		window_new(&(struct window_settings){length_ns, capacity, ignore_watermark});
	CLEANUP(outbox_free) struct outbox outbox = {0};
	struct error err;
	AUTO(sink_free) struct sink *sink = window ? window_open_sink(window, -1, &err) : NULL;
	uint64_t seed = 1;

	REQUIRE(sink);
	start_story(sink, &outbox);
	for (uint32_t second = 0; second < SECONDS; second++) {
		for (uint32_t cpu = 0; cpu < LANES; cpu++) {
			CLEANUP(batch_free) struct batch batch = {.cpu = cpu};
			struct record loss = {AT(second) - STEP_NS, .lost = 9, .kind = RECORD_LOSS};

			REQUIRE(second != LOSS_SECOND || cpu || batch_add_copy(&batch, &loss));
			for (uint64_t ts = AT(second); ts < AT(second + 1); ts += STEP_NS)
				add_event(
					&batch, ts,
					(struct payload){BEGIN, BRIEF(second), next_random(&seed)});
			REQUIRE(!sink_batch(sink, &batch, &err));
		}
		write_side(sink, &outbox, second);
		REQUIRE(!sink_watermark(sink, AT(second + 1), &err));
	}
	return window;
}

static struct source *save(struct window *window, struct snapshot *snapshot)
{
	int fd = memfd_create("excerpt", 0);
	struct error err;
	AUTO(sink_free) struct sink *sink = ktr_sink_open(fd, &err);
	uint64_t events = 0;

	REQUIRE(sink && !window_snapshot(window, snapshot, &err));
	REQUIRE(!excerpt_write(snapshot, NULL, sink, &events, &err));
	return read_back(sink, fd);
}

struct contents {
	uint64_t events, lost, hole_ts;
	uint32_t mapped_object; /* in the server, at its first sample */
};

/* Checks that every lane has every step of the snapshot, and nothing else. */
static struct contents read_whole(struct source *source, const struct snapshot *snapshot)
{
	CLEANUP(stream_close) struct stream stream;
	CLEANUP(spaces_free) struct spaces spaces = {0};
	uint64_t first = roundup(snapshot->from, STEP_NS);
	struct contents contents = {0};
	struct error err;
	struct item item;

	REQUIRE(!stream_open(&stream, source, &(struct selection){0}, &err));
	while (stream_next(&stream, &item, &err) > 0) {
		if (item.type == ITEM_LOSS) {
			contents.lost += item.record.lost;
			contents.hole_ts = item.record.ts;
		}
		if (item.type != ITEM_EVENT)
			continue;
		CHECK_TEXT(item.task->comm, item.buffer ? "server" : "brief");
		if (!item.buffer)
			CHECK_NUMBER(item.ts, first + contents.events++ / LANES * STEP_NS);
		REQUIRE(spaces_note(&spaces, item.format, &item.record));
		if (!strcmp(item.format->name, "sample") && !contents.mapped_object) {
			const struct mappings *mapped = spaces_find(&spaces, &source->meta, SERVER);

			REQUIRE(mapped && mapped->count == 1);
			contents.mapped_object = mapped->items->object;
		}
	}
	CHECK_NUMBER(contents.events, LANES * ((snapshot->to - first) / STEP_NS + 1));
	CHECK_NUMBER(source->faults.count, 0);
	return contents;
}

static void an_excerpt_has_its_own_events_names_and_mappings(void)
{
	struct window *window = record(10 * NS_PER_S, 1 << 30);
	CLEANUP(snapshot_close)
	struct snapshot snapshot = {AT(52) + 300 * STEP_NS + 1, AT(54) - 2 * STEP_NS};
	AUTO(source_close) struct source *source = save(window, &snapshot);
	struct contents contents = read_whole(source, &snapshot);
	const struct meta *meta = &source->meta;

	CHECK(!snapshot.lacks_room);
	CHECK_NUMBER(meta_get_number(meta, META_START), AT(52) + 300 * STEP_NS + 1);
	CHECK_NUMBER(contents.lost, 0);
	CHECK_NUMBER(contents.mapped_object, SERVER_OBJECT);
	CHECK_NUMBER(meta->tasks.count, 3);
	CHECK_NUMBER(meta->objects.count, 3);
	CHECK(map_get(&meta->objects, SERVER_OBJECT) && map_get(&meta->objects, BRIEF(53)));
	window_free(window);
}

static void the_dead_are_forgotten(void)
{
	struct window *window = record(10 * NS_PER_S, 1 << 30);
	CLEANUP(snapshot_close) struct snapshot snapshot = {0, AT(SECONDS) - 1};
	struct error err;

	REQUIRE(!window_snapshot(window, &snapshot, &err));
	const struct meta *meta = &snapshot.events->meta;

	CHECK_NUMBER(roundup(snapshot.from, STEP_NS), AT(50));
	CHECK(map_get(&meta->tasks, SERVER) && map_get(&meta->objects, SERVER_OBJECT));
	CHECK(map_get(&meta->tasks, BRIEF(50)) && map_get(&meta->objects, BRIEF(50)));
	CHECK(!map_get(&meta->tasks, BRIEF(38)) && !map_get(&meta->objects, BRIEF(48)));
	window_free(window);
}

static void a_full_window_begins_where_all_lanes_are_whole(void)
{
	struct window *window = record(0, 200 << 10);
	CLEANUP(snapshot_close) struct snapshot snapshot = {0, AT(SECONDS) - 1};
	AUTO(source_close) struct source *source = save(window, &snapshot);

	CHECK(snapshot.lacks_room);
	CHECK(source->size > 150 << 10 && source->size < 210 << 10);
	CHECK_NUMBER(read_whole(source, &snapshot).lost, 9);
	window_free(window);
}

static void a_hole_across_the_start_is_kept(void)
{
	struct window *window = record(10 * NS_PER_S, 1 << 30);
	CLEANUP(snapshot_close)
	struct snapshot snapshot = {AT(LOSS_SECOND) - 5, AT(LOSS_SECOND + 1)};
	AUTO(source_close) struct source *source = save(window, &snapshot);
	struct contents contents = read_whole(source, &snapshot);

	CHECK_NUMBER(contents.lost, 9);
	CHECK_NUMBER(contents.hole_ts, snapshot.from);
	window_free(window);
}

const struct test_case cases[] = {
	CASE(an_excerpt_has_its_own_events_names_and_mappings),
	CASE(the_dead_are_forgotten),
	CASE(a_full_window_begins_where_all_lanes_are_whole),
	CASE(a_hole_across_the_start_is_kept),
	{0},
};
