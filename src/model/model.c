#include "model/model.h"

#include <inttypes.h>

#include "model/labels.h"
#include "model/stacks/stacks.h"
#include "model/threads.h"

struct cpu_holes {
	uint32_t open;
	uint64_t last_end;
};

void model_init(struct model *model, struct arena *arena, struct stream *stream,
		struct model_options options)
{
	*model = (struct model){arena, stream, &stream->source->meta, options};
	model->cpu_holes = arena_map(arena);
	model->selects_all = selection_is_all(stream->selector.asked) && !options.min_ns &&
			     !options.by.field_count;
	threads_start(model);
	labels_start(model);
}

void model_free(struct model *model)
{
	stacks_free(take(model->stacks));
	while (model->filters.count)
		filter_free(model->filters.items[--model->filters.count]);
}

const struct format *model_format(const struct model *model, const char *name)
{
	return catalog_find(&model->meta->catalog, name);
}

void model_listen(struct model *model, const struct format *format, event_handler *handle,
		  void *context)
{
	if (!format)
		return;
	while (model->listeners.count <= format->id)
		arena_push(model->arena, &model->listeners);
	*arena_push(model->arena, &model->listeners.items[format->id]) =
		(struct listener){handle, context};
}

/* A stack belongs to the event before it, whatever that is, so none may be left out. */
static bool needs_all_kinds(const struct model *model)
{
	const struct census *census = &model->stream->source->foreseen;

	array_each (format, &model->meta->catalog.formats)
		if (model->follows_stacks && census_of_kind(census, (*format)->id) &&
		    frames_origin(*format) != STACK_NONE)
			return true;
	return (model->follows_stacks && !census->events) || model->any_event.count;
}

void model_narrow(struct model *model)
{
	if (model->stream->kinds || needs_all_kinds(model))
		return;
	bool *kinds = arena_alloc(model->arena, RECORD_LOSS * sizeof(*kinds));

	for (size_t id = 0; id < model->listeners.count; id++)
		kinds[id] = model->listeners.items[id].count;
	if (stream_want(model->stream, kinds, WANTED_FROM_START, model->arena->err))
		arena_escape(model->arena);
	model->is_narrowed = true;
}

void model_lose_interest(struct model *model, const struct format *format)
{
	if (model->is_narrowed && format && model->listeners.items[format->id].count == 1)
		stream_unwant(model->stream, format);
}

uint64_t model_event_count(const struct model *model, const char *pattern)
{
	const struct census *census = &model->stream->source->census;
	uint64_t count = 0;

	array_each (entry, &model->meta->catalog.formats) {
		const struct format *format = *entry;

		if (census_of_kind(census, format->id) &&
		    event_pattern_matches(pattern, format->system, format->name))
			count += census->by_kind.items[format->id];
	}
	return count;
}

bool model_has_pid_filter(const struct model *model)
{
	array_each (buffer, &model->meta->buffers)
		if (buffer->coverage == COVERS_TASKS)
			return true;
	return false;
}

bool model_covers(const struct model *model, const struct ktr_task *task)
{
	array_each (buffer, &model->meta->buffers)
		if (task_is_followed(task, buffer))
			return true;
	return task_has_joined(task, model->meta, model->now);
}

bool model_hides(const struct model *model, const struct ktr_task *task)
{
	return task && model->meta->own.count && !model->options.shows_own_tasks &&
	       !model->stream->selector.by_task && task_is_own(task, model->meta);
}

uint64_t model_cpu_hole_end(const struct model *model, uint32_t cpu)
{
	const struct cpu_holes *holes = map_get(model->cpu_holes, cpu);

	return holes ? holes->last_end : 0;
}

bool model_cpu_intact_since(const struct model *model, uint32_t cpu, uint64_t ts)
{
	const struct cpu_holes *holes = map_get(model->cpu_holes, cpu);

	return !holes || (!holes->open && ts >= holes->last_end);
}

void model_listen_for_holes(struct model *model, event_handler *handle, void *context)
{
	*arena_push(model->arena, &model->hole_listeners) = (struct listener){handle, context};
}

bool model_is_hole_in_stacks(const struct model *model, const struct item *item)
{
	const struct meta *meta = model->meta;

	return item->buffer < meta->buffers.count &&
	       !strcmp(meta->buffers.items[item->buffer].name, STACKS_BUFFER);
}

static void take_hole(struct model *model, const struct item *item)
{
	if (model_is_hole_in_stacks(model, item))
		return;
	struct cpu_holes *holes =
		arena_map_at(model->arena, model->cpu_holes, item->cpu, sizeof(*holes));
	int change = item->type == ITEM_HOLE ? 1 : -1;

	model->open_holes += change;
	holes->open += change;
	model->last_hole_end = holes->last_end = item->ts;
	model->intact_from = model->open_holes ? UINT64_MAX : item->ts;
}

void model_take(struct model *model, struct ktr_event *event)
{
	const struct item *item = &event->item;

	/* A clock that steps back must not make a span negative. */
	model->now = MAX(model->now, item->ts);
	event->model = model;
	event->task = item->task;
	if (model->due.count)
		threads_retire_the_due(model);
	if (item->type != ITEM_EVENT) {
		take_hole(model, item);
		array_each (listener, &model->hole_listeners)
			listener->handle(listener->context, event);
		return;
	}
	if (!event->task->thread)
		model_adopt(model, event->task);
	if (event->task->thread->claim.destination || event->task->thread->standing.destination)
		stacks_expire_claim(event);
	if (item->record.kind < model->listeners.count)
		array_each (listener, &model->listeners.items[item->record.kind])
			listener->handle(listener->context, event);
	array_each (listener, &model->any_event)
		listener->handle(listener->context, event);
}

void model_finish(struct model *model)
{
	/* A hole that closed with the last event never really did. */
	if (model->last_hole_end && model->last_hole_end >= model->now)
		model->intact_from = model->last_hole_end = UINT64_MAX;
	map_each (slot, model->cpu_holes) {
		struct cpu_holes *holes = slot->value;

		holes->open += holes->last_end >= model->now;
	}
	model->now = MAX(model->now, stream_end(model->stream));
	threads_finish(model);
}

const char *text_in(const struct ktr_event *event, const struct field *field)
{
	struct model *model = event->model;

	if (!field || field->shape != FIELD_NUMBER)
		return arena_intern(model->arena, field_string(field, &event->item.record));
	uint64_t value = number_in(event, field);
	bool may_be_code = field->size == model->meta->abi.long_size &&
			   value >> (8 * field->size - 1) && !field->is_signed;
	const struct symbol *symbol =
		may_be_code ? symtab_find_code(&model->meta->kernel, value, event->item.ts) : NULL;

	if (symbol)
		return arena_intern(model->arena, bytes_of(symbol->name));
	if (field->is_pointer)
		return arena_format(model->arena, "0x%" PRIx64, value);
	return arena_format(model->arena, field->is_signed ? "%" PRId64 : "%" PRIu64, value);
}
