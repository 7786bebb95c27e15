/* The loop over a whole trace. Most events need only their listeners, and take a short way to them.
 */
#include "model/model.h"

/* Returns how far it got. The event has the lane, and the model. */
static ALWAYS_INLINE const struct record *take_run(struct model *model, struct ktr_event *event,
						   const struct record *record,
						   const struct record *end)
{
	const struct tasks *tasks = &model->stream->tasks;
	struct item *item = &event->item;

	for (; record != end && likely(!model->due.count && record->kind < model->listeners.count);
	     record++) {
		typeof(*model->listeners.items) *listeners = &model->listeners.items[record->kind];

		item->format = model->meta->catalog.by_id.items[record->kind];
		item->record = *record;
		if (unlikely(!item->format || !tasks_recognise(tasks, item) || !item->task->thread))
			break;
		item->ts = record->ts;
		model->now = MAX(model->now, record->ts);
		event->task = item->task;
		if (likely(listeners->count == 1)) {
			listeners->items->handle(listeners->items->context, event);
			continue;
		}
		array_each (listener, listeners)
			listener->handle(listener->context, event);
	}
	return record;
}

/* Goes on until the next item needs more. */
static void take_runs(struct model *model, struct ktr_event *event, const bool *has_stopped)
{
	struct merge *merge = &model->stream->merge;

	do {
		event->item.buffer = merge->last->id >> 32;
		event->item.cpu = (uint32_t)merge->last->id;
		merge->run = take_run(model, event, merge->run, merge->run_end);
	} while (merge->run == merge->run_end && !*has_stopped && merge_next_run(merge));
}

int model_read(struct model *model, const bool *has_stopped, struct error *err)
{
	bool has_short_way = !model->follows_stacks && !model->any_event.count;
	struct ktr_event event;
	int got = 0;

	while (model->listeners.count < model->meta->catalog.by_id.count)
		arena_push(model->arena, &model->listeners);
	while (!*has_stopped && (got = stream_next(model->stream, &event.item, err)) > 0) {
		model_take(model, &event);
		if (has_short_way && event.item.type == ITEM_EVENT)
			take_runs(model, &event, has_stopped);
	}
	return got;
}
