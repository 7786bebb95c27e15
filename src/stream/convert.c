#include "stream/convert.h"

#include "file/meta_codec.h"
#include "frames/frames.h"
#include "stream/cut.h"

/* Lanes are written together, so that a watermark can follow; this bounds what they hold. */
#define PENDING_PER_LANE SINK_BATCH_BYTES
#define MOST_PENDING (32 << 20)

struct converter {
	struct stream *stream;
	struct sink *sink;
	const struct format *gap; /* or NULL */
	struct map batches;       /* lane to struct batch */
	size_t pending;
	size_t open_holes;
	struct meta head, news;
	bool has_new_pids;  /* in the buffers of `head` */
	struct map met;     /* the set of pids that the copy has events of */
	size_t early_tasks; /* how many had appeared by the last event that was left out */
	bool has_prelude;   /* mappings from before the window */
	uint32_t prelude_cpu;
};

/* Before the events that it is about, since the reader of a pipe cannot look ahead. */
static int write_news(struct converter *converter, struct error *err)
{
	CLEANUP(meta_free) struct meta news = converter->news;
	struct meta buffers = {0};

	converter->news = (struct meta){0};
	if (!cut_note_start(&news, converter->stream))
		return fail_memory(err);
	if (converter->has_new_pids)
		buffers.buffers = converter->head.buffers;
	converter->has_new_pids = false;
	return sink_meta(converter->sink, &buffers, err) ? -1
							 : sink_meta(converter->sink, &news, err);
}

static int flush(struct converter *converter, struct error *err)
{
	converter->pending = 0;
	if (write_news(converter, err))
		return -1;
	map_each (slot, &converter->batches) {
		struct batch *batch = slot->value;

		if (batch->records.count && sink_batch(converter->sink, batch, err))
			return -1;
		batch_free(batch);
	}
	return 0;
}

/*
 * Nothing in a copy is older than its window. Earlier mappings move to its start, where only one
 * lane can keep their order.
 */
static void move_into_window(struct converter *converter, struct item *item)
{
	uint64_t from = converter->stream->selector.from;

	if (likely(item->record.ts >= from))
		return;
	item->record.ts = from;
	if (item->type != ITEM_EVENT)
		return;
	if (!converter->has_prelude)
		converter->prelude_cpu = item->cpu;
	converter->has_prelude = true;
	item->cpu = converter->prelude_cpu;
}

static int add(struct converter *converter, const struct item *item, struct error *err)
{
	struct batch *batch =
		map_obtain(&converter->batches, map_pair(item->buffer, item->cpu), sizeof(*batch));

	if (!batch || !batch_add_copy(batch, &item->record))
		return fail_memory(err);
	batch->buffer = item->buffer;
	batch->cpu = item->cpu;
	converter->pending += item->record.size;
	if (converter->pending < MIN(converter->batches.count * PENDING_PER_LANE, MOST_PENDING))
		return 0;
	if (flush(converter, err))
		return -1;
	/* An open hole is written when it closes, with the time at which it opened. */
	return converter->open_holes ? 0 : sink_watermark(converter->sink, item->ts, err);
}

static int write_head(struct converter *converter, struct error *err)
{
	struct meta *meta = &converter->head;

	if (meta_merge(meta, &converter->stream->source->meta, err))
		return -1;
	if (!cut_describe(meta, &converter->stream->selector))
		return fail_memory(err);
	/* A .ktr file repeats its first metadata, and a trace.dat's symbols are megabytes. */
	CLEANUP(meta_free) struct meta symbols = {.kernel = meta->kernel};

	meta->kernel = (struct symtab){0};
	return sink_meta(converter->sink, meta, err) ? -1
						     : sink_meta(converter->sink, &symbols, err);
}

static int write_tail(struct converter *converter, struct error *err)
{
	const struct stream *stream = converter->stream;

	if (!cut_note_end(&converter->news, stream))
		return fail_memory(err);
	/* With it, a copy that is cut after its last data still shows that no CPU lacks any. */
	if (flush(converter, err) ||
	    sink_watermark(converter->sink, MIN(stream_end(stream), stream->selector.to), err))
		return -1;
	return sink_finish(converter->sink, err);
}

/* Stacks make no sense without the mappings that came before them, whatever their task. */
static bool is_copied(const struct converter *converter, const struct item *item)
{
	const struct selector *selector = &converter->stream->selector;

	/* It goes where its hole goes. */
	if (item->type == ITEM_EVENT && item->format == converter->gap)
		return item->ts >= selector->from && item->ts <= selector->to &&
		       selects_cpu(selector, item->cpu);
	if (item->type == ITEM_EVENT && !selector->asked->events.count &&
	    !selector->filters.count && (!selector->kinds || selector->kinds[item->record.kind]) &&
	    item->ts <= selector->to && frames_wants(item->format))
		return true;
	/* Pauses travel in the metadata. */
	return item->type != ITEM_HOLE && item->record.kind != RECORD_PAUSE &&
	       selects_item(selector, item);
}

/* The events that named a task may not be copied, so it goes by its name at its first that is. */
static bool meet_task(struct converter *converter, struct ktr_task *task)
{
	if (!task->pid || likely(map_get(&converter->met, (uint32_t)task->pid)))
		return true;
	if (task->number < converter->early_tasks &&
	    !cut_list_task(&converter->head, task, &converter->has_new_pids))
		return false;
	return map_put(&converter->met, (uint32_t)task->pid, task) &&
	       meta_set_task(&converter->news, task->pid, task->tgid, bytes_of(task->comm));
}

static int copy_items(struct converter *converter, uint64_t *events, struct error *err)
{
	struct stream *stream = converter->stream;
	struct item item;
	int got;

	while ((got = stream_next(stream, &item, err)) > 0) {
		converter->open_holes += (item.type == ITEM_HOLE) - (item.type == ITEM_LOSS);
		if (!is_copied(converter, &item)) {
			if (item.type == ITEM_EVENT)
				converter->early_tasks = stream->tasks.all.count;
			continue;
		}
		*events += item.type == ITEM_EVENT;
		if (item.type == ITEM_EVENT && item.ts >= stream->selector.from &&
		    !meet_task(converter, item.task))
			return fail_memory(err);
		move_into_window(converter, &item);
		if (add(converter, &item, err))
			return -1;
	}
	return got;
}

int stream_convert(struct stream *stream, struct sink *sink, uint64_t *events, struct error *err)
{
	struct converter converter = {stream, sink};

	converter.gap = catalog_find(&stream->source->meta.catalog, GAP_EVENT);
	if (converter.gap && stream->selector.kinds)
		stream->selector.kinds[converter.gap->id] = true;
	bool failed = stream_narrow(stream, err) || write_head(&converter, err) ||
		      copy_items(&converter, events, err) || write_tail(&converter, err);

	map_each (slot, &converter.batches)
		batch_free(slot->value);
	map_free_values(&converter.batches);
	map_free(&converter.met);
	meta_free(&converter.head);
	meta_free(&converter.news);
	return failed ? -1 : 0;
}
