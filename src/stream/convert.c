#include "stream/convert.h"

#include "file/meta_codec.h"
#include "stream/frames/frames.h"

/* Lanes are written together, so that a watermark can follow; this bounds what they hold. */
#define PENDING_PER_LANE SINK_BATCH_BYTES
#define MOST_PENDING (32 << 20)

struct converter {
	struct stream *stream;
	struct sink *sink;
	struct map batches; /* lane to struct batch */
	size_t pending;
	size_t open_holes;
	struct meta news; /* for the end of the file */
};

static int flush(struct converter *converter, struct error *err)
{
	converter->pending = 0;
	map_each (slot, &converter->batches) {
		struct batch *batch = slot->value;

		if (batch->records.count && sink_batch(converter->sink, batch, err))
			return -1;
		batch_free(batch);
	}
	return 0;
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

/*
 * Leaves the CPUs that were both recorded and asked for. An empty list stands for all, so if there
 * is no such CPU, the list stays as it is. False when out of memory.
 */
static bool narrow_cpus(struct ids *recorded, const struct ids *asked)
{
	CLEANUP(ids_free) struct ids both = {0};

	array_each (cpu, asked)
		if ((!recorded->count || ids_contain(recorded, *cpu)) && !array_add(&both, *cpu))
			return false;
	if (both.count) {
		ids_free(recorded);
		*recorded = both;
		both = (struct ids){0};
	}
	return true;
}

/* A copy of a part must not pass for a record of the whole. */
static bool describe_part(struct meta *meta, const struct stream *stream)
{
	const struct selector *selector = &stream->selector;
	const struct selection *asked = selector->asked;

	if (asked->from.is_set || asked->to.is_set || asked->cpus.count)
		map_free_values(&meta->lane_stats);
	array_each (buffer, &meta->buffers) {
		if (!narrow_cpus(&buffer->cpus, &asked->cpus))
			return false;
		array_each (format, &meta->catalog.formats) {
			bool is_thinned = selector->by_task || selector->filters.count ||
					  (selector->kinds && !selector->kinds[(*format)->id]);

			if (is_thinned && !array_add(&buffer->filtered, (*format)->id))
				return false;
		}
	}
	return true;
}

static int write_head(struct converter *converter, struct error *err)
{
	CLEANUP(meta_free) struct meta meta = {0};

	if (meta_merge(&meta, &converter->stream->source->meta, err))
		return -1;
	if (!describe_part(&meta, converter->stream))
		return fail_memory(err);
	/* A .ktr file repeats its first metadata, and a trace.dat's symbols are megabytes. */
	CLEANUP(meta_free) struct meta symbols = {.kernel = meta.kernel};

	meta.kernel = (struct symtab){0};
	return sink_meta(converter->sink, &meta, err) ? -1
						      : sink_meta(converter->sink, &symbols, err);
}

static int write_tail(struct converter *converter, struct error *err)
{
	const struct stream *stream = converter->stream;
	const struct selector *selector = &stream->selector;
	uint64_t date = meta_get_number(&stream->source->meta, META_DATE);
	struct meta *news = &converter->news;
	bool ok = true;

	if (selector->from > stream->start) {
		ok &= meta_set_number(news, META_START, selector->from);
		ok &= !date ||
		      meta_set_number(news, META_DATE, date + selector->from - stream->start);
	}
	if (selector->to < stream_end(stream))
		ok &= meta_set_number(news, META_END, selector->to);
	return ok ? sink_meta(converter->sink, news, err) : fail_memory(err);
}

/* Stacks make no sense without the mappings that came before them, whatever their task. */
static bool is_copied(const struct selector *selector, const struct item *item)
{
	if (item->type == ITEM_EVENT && !selector->kinds && item->ts <= selector->to &&
	    frames_wants(item->format))
		return true;
	return item->type != ITEM_HOLE && selects_item(selector, item);
}

/* The events that named a task may not be copied, so it goes by its name at its first that is. */
static bool keep_name(struct meta *news, const struct task *task)
{
	return !task->pid || !task->is_named || map_get(&news->tasks, (uint32_t)task->pid) ||
	       meta_set_task(news, task->pid, task->tgid, bytes_of(task->comm));
}

static int copy_items(struct converter *converter, uint64_t *events, struct error *err)
{
	struct item item;
	int got;

	while ((got = stream_next(converter->stream, &item, err)) > 0) {
		converter->open_holes += (item.type == ITEM_HOLE) - (item.type == ITEM_LOSS);
		if (!is_copied(&converter->stream->selector, &item))
			continue;
		*events += item.type == ITEM_EVENT;
		if (item.type == ITEM_EVENT && !keep_name(&converter->news, item.task))
			return fail_memory(err);
		if (add(converter, &item, err))
			return -1;
	}
	return got;
}

int stream_convert(struct stream *stream, struct sink *sink, uint64_t *events, struct error *err)
{
	struct converter converter = {stream, sink};
	bool failed = stream_narrow(stream, err) || write_head(&converter, err) ||
		      copy_items(&converter, events, err) || flush(&converter, err) ||
		      write_tail(&converter, err) || sink_finish(sink, err);

	map_each (slot, &converter.batches)
		batch_free(slot->value);
	map_free_values(&converter.batches);
	meta_free(&converter.news);
	return failed ? -1 : 0;
}
