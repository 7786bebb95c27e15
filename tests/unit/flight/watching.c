/* The watch, over more tasks than one model is left to hold. */
#include <malloc.h>

#include "session/flight/condition.h"
#include "story.h"

#define SECONDS 200
#define TASKS_A_SECOND 1000
#define SLOW_SECONDS 8

struct findings {
	uint64_t count;
	size_t early_heap, late_heap;
};

/* Each second has its many brief tasks, and a slow span begins, so that eight are always open. */
static struct source *write_churn(void)
{
	int fd = memfd_create("churn", 0);
	CLEANUP(outbox_free) struct outbox outbox = {0};
	CLEANUP(batch_free) struct batch batch = {0};
	struct error err;
	AUTO(sink_free) struct sink *sink = ktr_sink_open(fd, &err);

	REQUIRE(sink);
	start_story(sink, &outbox);
	for (uint32_t second = 0, pid = 1000; second < SECONDS; second++) {
		uint64_t ts = STORY_START + second * NS_PER_S;

		batch_clear(&batch);
		if (second >= SLOW_SECONDS)
			add_event(&batch, ts, (struct payload){END, 1 + second - SLOW_SECONDS});
		add_event(&batch, ts, (struct payload){BEGIN, 1 + second});
		for (int i = 0; i < TASKS_A_SECOND; i++, pid++) {
			add_event(&batch, ts += 100, (struct payload){BEGIN, pid});
			add_event(&batch, ts += 100, (struct payload){END, pid});
		}
		REQUIRE(!sink_batch(sink, &batch, &err));
	}
	return read_back(sink, fd);
}

static void check_incident(void *context, const struct incident *incident)
{
	struct findings *found = context;
	size_t *peak = found->count < SECONDS / 3 ? &found->early_heap : &found->late_heap;

	*peak = MAX(*peak, mallinfo2().uordblks + mallinfo2().hblkhd);
	CHECK_NUMBER(incident->start, STORY_START + found->count * NS_PER_S);
	CHECK_NUMBER(incident_length(incident), SLOW_SECONDS * NS_PER_S);
	CHECK_NUMBER(incident->pid, ++found->count);
}

static void each_span_is_judged_once_and_memory_stays_flat(void)
{
	AUTO(source_close) struct source *source = write_churn();
	struct condition condition = {"", "begin..end", WHEN_SPAN, 100};
	struct findings found = {0};
	CLEANUP(condition_watch_free)
	struct condition_watch condition_watch = {&condition, check_incident, &found};
	struct error err;

	REQUIRE(!condition_watch_run(&condition_watch, source, &err));
	CHECK_NUMBER(found.count, SECONDS - SLOW_SECONDS);
	CHECK_NUMBER(condition_watch.spans.count, SECONDS * TASKS_A_SECOND + found.count);
	CHECK_NUMBER(condition_watch.unpaired, SLOW_SECONDS);
	CHECK(found.late_heap <= found.early_heap + found.early_heap / 4);
}

const struct test_case cases[] = {
	CASE(each_span_is_judged_once_and_memory_stays_flat),
	{0},
};
