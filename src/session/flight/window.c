#include "session/flight/window.h"

#include <pthread.h>

#include "base/io.h"
#include "file/meta_codec.h"
#include "frames/spaces.h"

/* Whatever mapping an event needs was stated within this time before it. */
#define MAPPINGS_LEAD_NS (RESTATE_AFTER_NS + NS_PER_S)
#define SMALLEST_MAPPINGS_BLOCK_RING (1 << 20)

/* Events that the kernel refused. No record marks them: only a lane's counter rises. */
struct refusal {
	uint64_t after_ts, by_ts;
	uint64_t lane, count;
};

struct window {
	struct sink sink;
	struct window_settings settings;
	/* The records of mappings are on both, since they must outlast the events around them. */
	struct block_ring *events, *mappings;
	struct sink *event_sink, *mapping_sink;
	/* These three are fixed before the first batch. */
	uint32_t stacks_buffer;
	struct ids mapping_kinds;
	uint64_t clock_offset;

	pthread_mutex_t lock; /* guards all below */
	struct meta meta;
	ARRAY(struct refusal) refusals;
};

static struct window *window_of(struct sink *sink)
{
	return container_of(sink, struct window, sink);
}

static uint64_t before(uint64_t ts, uint64_t ns)
{
	return ts - MIN(ts, ns);
}

static bool learn_layout(struct window *window, const struct meta *first)
{
	if (strcmp(meta_clock(first), "mono") != 0)
		window->clock_offset = meta_get_number(first, META_START) - monotonic_ns();
	array_each (buffer, &first->buffers)
		if (!strcmp(buffer->name, STACKS_BUFFER))
			window->stacks_buffer = buffer - first->buffers.items;
	array_each (format, &first->catalog.formats)
		if (spaces_wants(*format) && !array_add(&window->mapping_kinds, (*format)->id))
			return false;
	return true;
}

static bool note_refusals(struct window *window, const struct meta *news)
{
	map_each (slot, &news->lane_stats) {
		const struct lane_stats *now = slot->value;
		const struct lane_stats *then = map_get(&window->meta.lane_stats, slot->key);
		struct refusal refusal = {window->meta.now, monotonic_ns() + window->clock_offset,
					  slot->key, now->dropped - (then ? then->dropped : 0)};

		if (refusal.count && !array_add(&window->refusals, refusal))
			return false;
	}
	return true;
}

static void forget_refusals(struct window *window, uint64_t oldest)
{
	size_t kept = 0;

	array_each (refusal, &window->refusals)
		if (refusal->by_ts >= oldest)
			window->refusals.items[kept++] = *refusal;
	window->refusals.count = kept;
}

static int take_meta(struct sink *sink, struct meta *news, struct error *err)
{
	struct window *window = window_of(sink);

	pthread_mutex_lock(&window->lock);
	bool ok = (window->meta.abi.long_size || learn_layout(window, news)) &&
		  note_refusals(window, news);
	int result = ok ? meta_merge(&window->meta, news, err) : fail_memory(err);

	pthread_mutex_unlock(&window->lock);
	return result ? -1 : sink_meta(window->event_sink, news, err);
}

static int copy_mappings(struct window *window, const struct batch *batch, struct error *err)
{
	CLEANUP(batch_free) struct batch part = {batch->buffer, batch->cpu};

	array_each (record, &batch->records)
		if (ids_contain(&window->mapping_kinds, record->kind) &&
		    !array_add(&part.records, *record))
			return fail_memory(err);
	return part.records.count ? sink_batch(window->mapping_sink, &part, err) : 0;
}

static int take_batch(struct sink *sink, const struct batch *batch, struct error *err)
{
	struct window *window = window_of(sink);

	window->event_sink->hurry = sink->hurry;
	if (sink_batch(window->event_sink, batch, err))
		return -1;
	return batch->buffer == window->stacks_buffer ? copy_mappings(window, batch, err) : 0;
}

static int take_watermark(struct sink *sink, uint64_t ts, struct error *err)
{
	struct window *window = window_of(sink);

	if (window->settings.length_ns)
		block_ring_drop_before(window->events, before(ts, window->settings.length_ns));
	uint64_t floor = block_ring_floor(window->events);

	block_ring_drop_before(window->mappings, before(floor, MAPPINGS_LEAD_NS));
	pthread_mutex_lock(&window->lock);
	meta_forget(&window->meta, ts, floor);
	forget_refusals(window, floor);
	pthread_mutex_unlock(&window->lock);
	window->settings.on_watermark(window->settings.context, ts);
	return sink_watermark(window->event_sink, ts, err);
}

static int finish(struct sink *sink, struct error *err)
{
	return sink_finish(window_of(sink)->event_sink, err);
}

static void close_sink(struct sink *sink)
{
	sink_free(take(window_of(sink)->event_sink));
	sink_free(take(window_of(sink)->mapping_sink));
}

struct window *window_new(const struct window_settings *settings)
{
	static const struct sink_ops ops = {take_meta, take_batch, take_watermark, finish,
					    close_sink};
	struct window *window = calloc(1, sizeof(*window));

	if (!window)
		return NULL;
	window->sink.ops = &ops;
	window->settings = *settings;
	window->stacks_buffer = MAX_BUFFERS;
	window->events = block_ring_new(settings->capacity);
	window->mappings =
		block_ring_new(MAX(settings->capacity / 4, SMALLEST_MAPPINGS_BLOCK_RING));
	pthread_mutex_init(&window->lock, NULL);
	if (window->events && window->mappings)
		return window;
	window_free(window);
	return NULL;
}

void window_free(struct window *window)
{
	if (!window)
		return;
	block_ring_free(window->events);
	block_ring_free(window->mappings);
	ids_free(&window->mapping_kinds);
	meta_free(&window->meta);
	array_free(&window->refusals);
	pthread_mutex_destroy(&window->lock);
	free(window);
}

struct sink *window_open_sink(struct window *window, int fd, struct error *err)
{
	if ((window->event_sink = block_ring_open_sink(window->events, fd, err)) &&
	    (window->mapping_sink = block_ring_open_sink(window->mappings, -1, err)))
		return &window->sink;
	close_sink(&window->sink);
	return NULL;
}

uint64_t window_now(struct window *window)
{
	pthread_mutex_lock(&window->lock);
	uint64_t end = meta_get_number(&window->meta, META_END);

	pthread_mutex_unlock(&window->lock);
	return end ? end : monotonic_ns() + window->clock_offset;
}

/* The kernel's counters are totals of the whole recording, of which the snapshot has its share. */
static bool count_refusals(struct window *window, const struct snapshot *snapshot)
{
	struct map *lanes = &snapshot->events->meta.lane_stats;
	bool ok = true;

	map_free_values(lanes);
	pthread_mutex_lock(&window->lock);
	array_each (refusal, &window->refusals) {
		if (refusal->by_ts < snapshot->from || refusal->after_ts > snapshot->to)
			continue;
		struct lane_stats *stats = map_obtain(lanes, refusal->lane, sizeof(*stats));

		ok &= stats != NULL;
		if (stats)
			stats->dropped += refusal->count;
	}
	pthread_mutex_unlock(&window->lock);
	return ok;
}

static void narrow(struct snapshot *snapshot, uint64_t floor)
{
	const struct meta *meta = &snapshot->events->meta;
	uint64_t end = meta_get_number(meta, META_END);

	snapshot->from = MAX(snapshot->from, meta_get_number(meta, META_START));
	snapshot->lacks_room = floor > snapshot->from;
	snapshot->to = end ? MIN(snapshot->to, end) : snapshot->to;
	snapshot->from = MAX(snapshot->from, floor);
}

int window_snapshot(struct window *window, struct snapshot *snapshot, struct error *err)
{
	CLEANUP(clip_close) struct clip events = {0};
	CLEANUP(clip_close) struct clip mappings = {0};

	pthread_mutex_lock(&window->lock);
	int failed = clip_begin(&events, &window->meta, err) ||
		     clip_begin(&mappings, &(struct meta){.abi = window->meta.abi}, err);

	pthread_mutex_unlock(&window->lock);
	if (failed || !(snapshot->events = clip_finish(&events, window->events, snapshot->from,
						       snapshot->to, err)))
		return -1;
	narrow(snapshot, events.floor);
	snapshot->mappings =
		clip_finish(&mappings, window->mappings, before(snapshot->from, MAPPINGS_LEAD_NS),
			    snapshot->from, err);
	if (!snapshot->mappings)
		return -1;
	snapshot->mappings->wants.from = mappings.floor;
	return count_refusals(window, snapshot) ? 0 : fail_memory(err);
}

void snapshot_close(struct snapshot *snapshot)
{
	source_close(take(snapshot->events));
	source_close(take(snapshot->mappings));
}
