/* Each process's resident size, from rss_stat, which gives one part of it at a time. */
#include "model/memory/state.h"

#define NEEDED_PARTS (1U << RESIDENT_FILE | 1U << RESIDENT_ANONYMOUS | 1U << RESIDENT_SHARED)

struct resident_fields {
	struct memory *memory;
	const struct field *id, *is_own, *part, *size;
	const struct field *stated[RESIDENT_PARTS];
	/* By id, the sizes of spaces that no thread has run in yet, as during a fork. */
	struct map *unborn;
};

void memory_resident_tell(struct memory *memory, const struct space *space,
			  const struct ktr_event *event)
{
	const struct selector *selector = &memory->model->stream->selector;
	const uint64_t *bytes = space->resident.bytes;
	struct ktr_resident resident = {event, space->process, bytes[RESIDENT_ANONYMOUS],
					bytes[RESIDENT_FILE], bytes[RESIDENT_SHARED]};

	if ((space->resident.known & NEEDED_PARTS) != NEEDED_PARTS ||
	    event->item.ts < selector->from || event->item.ts > selector->to ||
	    !(selects_task(selector, space->process) || selects_task(selector, event->task)))
		return;
	array_each (listener, &memory->resident_listeners)
		listener->handle(listener->context, &resident);
}

static void set_part(struct resident_size *size, size_t part, uint64_t bytes)
{
	size->bytes[part] = (int64_t)bytes < 0 ? 0 : bytes;
	size->known |= 1U << part;
}

static void bind(const struct resident_fields *fields, struct space *space, uint32_t id)
{
	struct memory *memory = fields->memory;
	struct resident_size *early = map_remove(fields->unborn, id);

	if (map_get(memory->spaces_by_id, space->id) == space)
		map_remove(memory->spaces_by_id, space->id);
	space->id = id;
	arena_require(memory->model->arena, map_put(memory->spaces_by_id, id, space));
	for (size_t part = 0;
	     early && space->saw_birth && !space->saw_exec && part < RESIDENT_PARTS; part++)
		set_part(&space->resident, part, early->bytes[part]);
	arena_delete(memory->model->arena, early);
}

/* A space that is being torn down comes here too, and is forgotten once it is empty. */
static void note_unborn(const struct resident_fields *fields, uint32_t id, size_t part,
			uint64_t bytes)
{
	struct arena *arena = fields->memory->model->arena;
	struct resident_size *early = arena_map_at(arena, fields->unborn, id, sizeof(*early));

	set_part(early, part, bytes);
	for (part = 0; part < RESIDENT_PARTS; part++)
		if (early->bytes[part])
			return;
	map_remove(fields->unborn, id);
	arena_delete(arena, early);
}

static void on_change(void *context, const struct ktr_event *event)
{
	const struct resident_fields *fields = context;
	uint32_t id = number_in(event, fields->id);
	uint64_t part = number_in(event, fields->part), bytes = number_in(event, fields->size);
	const struct memory_thread *thread =
		number_in(event, fields->is_own) ? memory_thread_of(event) : NULL;

	if (part >= RESIDENT_PARTS || event->model->now > event->model->stream->selector.to)
		return;
	if (thread && thread->space->id != id)
		bind(fields, thread->space, id);

	struct space *space = thread ? thread->space : map_get(fields->memory->spaces_by_id, id);

	if (!space) {
		note_unborn(fields, id, part, bytes);
		return;
	}
	set_part(&space->resident, part, bytes);
	if (part != RESIDENT_SWAPPED)
		memory_resident_tell(fields->memory, space, event);
}

static void on_stated(void *context, const struct ktr_event *event)
{
	const struct resident_fields *fields = context;
	const struct memory_thread *thread = memory_thread_of(event);

	if (!thread)
		return;
	for (size_t part = 0; part < RESIDENT_PARTS; part++)
		set_part(&thread->space->resident, part, number_in(event, fields->stated[part]));
	memory_resident_tell(fields->memory, thread->space, event);
}

void memory_on_resident(struct model *model, void (*handle)(void *, const struct ktr_resident *),
			void *context)
{
	struct memory *memory = memory_of(model);
	typeof(memory->resident_listeners.items) listener =
		arena_push(model->arena, &memory->resident_listeners);

	listener->handle = handle;
	listener->context = context;
	if (memory->resident_listeners.count > 1)
		return;
	const struct format *change = model_format(model, "kmem:rss_stat");
	const struct format *stated = model_format(model, "ktr:resident");
	struct resident_fields *fields = arena_new(model->arena, struct resident_fields);

	*fields = (struct resident_fields){
		.memory = memory,
		.id = format_field(change, "mm_id"),
		.is_own = format_field(change, "curr"),
		.part = format_field(change, "member"),
		.size = format_field(change, "size"),
		.stated = {[RESIDENT_FILE] = format_field(stated, "file"),
			   [RESIDENT_ANONYMOUS] = format_field(stated, "anonymous"),
			   [RESIDENT_SHARED] = format_field(stated, "shared")},
		.unborn = arena_map(model->arena),
	};
	model_listen(model, change, on_change, fields);
	model_listen(model, stated, on_stated, fields);
}
