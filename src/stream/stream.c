#include "stream/stream.h"

#include "frames/frames.h"

int stream_open(struct stream *stream, struct source *source, const struct selection *selection,
		struct error *err)
{
	*stream = (struct stream){.source = source, .merge.source = source, .tasks.source = source};
	return selector_init(&stream->selector, selection, &source->meta, err);
}

int stream_want(struct stream *stream, const bool *kinds, enum want want, struct error *err)
{
	stream->kinds = malloc(RECORD_LOSS);
	if (!stream->kinds)
		return fail_memory(err);
	/* Events without a format must be met, to be reported. */
	memset(stream->kinds, want, RECORD_LOSS);
	/* Names and frames must come out the same, whatever is left out. */
	array_each (entry, &stream->source->meta.catalog.formats) {
		const struct format *format = *entry;

		stream->kinds[format->id] = (!kinds || kinds[format->id] ? want : 0) |
					    tasks_want(format) |
					    (frames_wants(format) ? WANTED_FROM_START : 0);
	}
	stream->source->wants.kinds = stream->kinds;
	return 0;
}

void stream_unwant(struct stream *stream, const struct format *format)
{
	struct source_wants wants = stream->source->wants;

	if (!stream->kinds)
		return;
	source_want_all(stream->source);
	stream->kinds[format->id] = tasks_want(format);
	stream->source->wants = wants;
}

static void start(struct stream *stream, uint64_t ts)
{
	struct source *source = stream->source;
	uint64_t stated = meta_get_number(&source->meta, META_START);

	/* The census also knows of events that were skipped. */
	stream->start = source->census.events ? MIN(ts, source->census.first_ts) : ts;
	if (stated)
		stream->start = MIN(stream->start, stated);
	stream->has_started = true;
	selector_set_start(&stream->selector, stream->start,
			   clock_is_nanoseconds(meta_clock(&source->meta)));
	if (stream->stops_at_window) {
		source->wants.from = stream->selector.from;
		source->wants.to = stream->selector.to;
	}
}

int stream_narrow(struct stream *stream, struct error *err)
{
	const struct census *foreseen = &stream->source->foreseen;
	uint64_t stated = meta_get_number(&stream->source->meta, META_START);

	if (selection_is_all(stream->selector.asked))
		return 0;
	stream->stops_at_window = true;
	/* If no event can move the start, even the blocks that are read ahead obey the window. */
	if (stated && foreseen->events && stated <= foreseen->first_ts)
		start(stream, stated);
	return stream_want(stream, stream->selector.kinds, WANTED_IN_WINDOW, err);
}

int stream_go_on(struct stream *stream, int got, struct item *item, struct error *err)
{
	for (; got > 0; got = merge_next(&stream->merge, item, err)) {
		if (unlikely(!stream->has_started) && item->type != ITEM_HOLE)
			start(stream, item->ts);
		if (unlikely(item->type != ITEM_EVENT))
			return 1;
		item->format = catalog_get(&stream->source->meta.catalog, item->record.kind);
		if (likely(item->format))
			return tasks_note(&stream->tasks, item) ? 1 : fail_memory(err);
		stream->unreadable++;
	}
	if (!got && !stream->has_started)
		start(stream, stream->source->census.events
				      ? UINT64_MAX
				      : meta_get_number(&stream->source->meta, META_START));
	if (!got && stream->unreadable)
		source_fault(stream->source,
			     "%s event%s cannot be read: the trace lacks their format",
			     show_count(stream->unreadable).text, plural(stream->unreadable));
	return got;
}

uint64_t stream_end(const struct stream *stream)
{
	const struct source *source = stream->source;

	return MAX(stream->start,
		   MAX(source->census.last_ts, meta_get_number(&source->meta, META_END)));
}

void stream_close(struct stream *stream)
{
	if (!stream->source)
		return;
	source_want_all(stream->source);
	merge_free(&stream->merge);
	tasks_free(&stream->tasks);
	selector_free(&stream->selector);
	free(take(stream->kinds));
}
