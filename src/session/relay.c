#include "session/relay.h"

#include <pthread.h>

#include "file/census.h"

#define SMALLEST_CAPACITY (256 << 10)
/* Packed events take at most about this share of the room that they had in the kernel. */
#define PACKING_RATIO 4

/* What has been left out of one lane. */
struct gap {
	uint64_t from_ts, events;
	bool has_uncounted;
};

struct relay {
	struct sink sink;
	struct sink *onward;
	struct backlog *backlog;
	uint64_t capacity; /* fixed before the first batch */
	_Atomic uint64_t lost;
	pthread_mutex_t lock;
	struct map gaps; /* by lane; empty while the reader keeps up */
};

static struct relay *relay_of(struct sink *sink)
{
	return container_of(sink, struct relay, sink);
}

/* As many events as the kernel's buffers hold, so that -b is the one setting for both. */
static uint64_t choose_capacity(const struct meta *first)
{
	uint64_t size_kb = first->buffers.count ? first->buffers.items[0].size_kb : 0;

	if (!size_kb)
		size_kb = 16 << 10;
	return MAX(size_kb * 1024 * meta_get_number(first, META_CPUS) / PACKING_RATIO,
		   SMALLEST_CAPACITY);
}

static int relay_meta(struct sink *sink, struct meta *news, struct error *err)
{
	struct relay *relay = relay_of(sink);

	if (!relay->capacity)
		relay->capacity = choose_capacity(news);
	return sink_meta(relay->onward, news, err);
}

static int leave_out(struct relay *relay, const struct batch *batch, struct error *err)
{
	uint64_t lane = map_pair(batch->buffer, batch->cpu);
	struct lane_census census = census_of_batch(batch);
	bool is_new = !map_get(&relay->gaps, lane);
	struct gap *gap = map_obtain(&relay->gaps, lane, sizeof(*gap));

	if (!gap)
		return fail_memory(err);
	if (is_new)
		gap->from_ts = batch->records.items[0].ts;
	gap->events += census.events + census.lost;
	gap->has_uncounted |= census.uncounted_holes != 0;
	relay->lost += census.events;
	return 0;
}

static int mark_gaps(struct relay *relay, struct error *err)
{
	map_each (slot, &relay->gaps) {
		const struct gap *gap = slot->value;
		struct record losses[] = {
			{.ts = gap->from_ts, .lost = gap->events, .kind = RECORD_LOSS},
			{.ts = gap->from_ts, .kind = RECORD_LOSS},
		};
		struct batch batch = {slot->key >> 32, (uint32_t)slot->key,
				      .records = {losses, 1 + (gap->events && gap->has_uncounted)}};

		if (sink_batch(relay->onward, &batch, err))
			return -1;
	}
	map_free_values(&relay->gaps);
	return 0;
}

/* Returns 1 if there is room, else 0, or -1. A gap lasts until the reader has caught up by half. */
static int has_room(struct relay *relay, struct error *err)
{
	if (backlog_size(relay->backlog) > relay->capacity / (relay->gaps.count ? 2 : 1))
		return 0;
	return mark_gaps(relay, err) ? -1 : 1;
}

static int relay_batch(struct sink *sink, const struct batch *batch, struct error *err)
{
	struct relay *relay = relay_of(sink);

	if (!batch->records.count)
		return 0;
	pthread_mutex_lock(&relay->lock);
	int room = has_room(relay, err);

	if (!room)
		room = leave_out(relay, batch, err);
	pthread_mutex_unlock(&relay->lock);
	relay->onward->hurry = sink->hurry;
	return room > 0 ? sink_batch(relay->onward, batch, err) : room;
}

/* None may pass a gap that is not marked yet, or the reader would pair events across it. */
static int relay_watermark(struct sink *sink, uint64_t ts, struct error *err)
{
	struct relay *relay = relay_of(sink);

	pthread_mutex_lock(&relay->lock);
	int room = has_room(relay, err);

	pthread_mutex_unlock(&relay->lock);
	return room > 0 ? sink_watermark(relay->onward, ts, err) : room;
}

static int relay_finish(struct sink *sink, struct error *err)
{
	struct relay *relay = relay_of(sink);

	return mark_gaps(relay, err) ? -1 : sink_finish(relay->onward, err);
}

static void relay_free(struct sink *sink)
{
	struct relay *relay = relay_of(sink);

	map_free_values(&relay->gaps);
	pthread_mutex_destroy(&relay->lock);
	free(relay);
}

struct sink *relay_open(struct sink *onward, struct backlog *backlog)
{
	static const struct sink_ops ops = {relay_meta, relay_batch, relay_watermark, relay_finish,
					    relay_free};
	struct relay *relay = malloc(sizeof(*relay));

	if (!relay)
		return NULL;
	*relay = (struct relay){{&ops}, onward, backlog, .lock = PTHREAD_MUTEX_INITIALIZER};
	return &relay->sink;
}

uint64_t relay_lost(const struct sink *relay)
{
	return relay ? container_of(relay, struct relay, sink)->lost : 0;
}
