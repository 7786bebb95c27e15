/* A first pass finds what the events refer to. The second copies them. */
#include "session/flight/excerpt.h"

#include "file/outbox.h"
#include "frames/frames.h"
#include "frames/spaces.h"
#include "model/spans.h"
#include "stream/stream.h"

/* What the first pass makes of one kind of event. */
struct reading {
	bool is_made;
	bool shows_a_followed_task;
	const struct field *tgid, *object, *objects; /* of ktr's own events */
};

struct excerpt {
	struct snapshot *snapshot;
	struct meta *meta;
	struct tasks tasks;
	ARRAY(struct reading) readings; /* by event id */
	struct map processes;         /* with events of ktr's own, to their first struct occasion */
	struct map objects, followed; /* sets */
	struct outbox mappings;
};

static void excerpt_free(struct excerpt *excerpt)
{
	tasks_free(&excerpt->tasks);
	array_free(&excerpt->readings);
	map_free_values(&excerpt->processes);
	map_free(&excerpt->objects);
	map_free(&excerpt->followed);
	outbox_free(&excerpt->mappings);
}

static const struct reading *reading_of(struct excerpt *excerpt, const struct format *format)
{
	struct reading *reading = array_at(&excerpt->readings, format->id);

	if (!reading || reading->is_made)
		return reading;
	bool is_ours = !strcmp(format->system, "ktr");

	/* A pid filter also passes a stranger's switch to, or wakeup of, a followed task. */
	*reading = (struct reading){true, strcmp(format->system, "sched") != 0 &&
						  (is_ours || frames_origin(format) == STACK_NONE)};
	if (is_ours) {
		reading->tgid = format_field(format, "tgid");
		reading->object = format_field(format, "object");
		reading->objects = format_field(format, "objects");
	}
	return reading;
}

static bool note_side_event(struct excerpt *excerpt, const struct reading *reading,
			    const struct item *item)
{
	const struct record *record = &item->record;
	int32_t tgid = field_number(reading->tgid, record);
	struct occasion *first = map_obtain(&excerpt->processes, tgid, sizeof(*first));

	if (!first)
		return false;
	if (!first->pid)
		*first = (struct occasion){excerpt->snapshot->from, item->cpu, item->task->pid,
					   tgid};
	excerpt->mappings.buffer = item->buffer;
	if (!reading->objects)
		return map_put(&excerpt->objects, field_number(reading->object, record), excerpt);
	struct bytes ids = field_bytes(reading->objects, record);

	for (size_t i = 0; i < ids.size / reading->objects->element_size; i++)
		if (!map_put(&excerpt->objects, field_element(reading->objects, ids, i), excerpt))
			return false;
	return true;
}

static bool note_event(struct excerpt *excerpt, struct item *item)
{
	const struct reading *reading = reading_of(excerpt, item->format);

	if (!reading || !tasks_note(&excerpt->tasks, item))
		return false;
	if (reading->shows_a_followed_task && item->task->pid &&
	    item->buffer < excerpt->meta->buffers.count &&
	    excerpt->meta->buffers.items[item->buffer].coverage == COVERS_TASKS &&
	    !map_put(&excerpt->followed, item->task->pid, item->task))
		return false;
	return !reading->tgid || note_side_event(excerpt, reading, item);
}

/* The next event from `from` to `to`, with its format. Returns 1, or 0 at the end, or -1. */
static int next_event(struct excerpt *excerpt, struct merge *merge, uint64_t from, uint64_t to,
		      struct item *item, struct error *err)
{
	int got;

	while ((got = merge_next(merge, item, err)) > 0)
		if (item->type == ITEM_EVENT && item->ts >= from && item->ts <= to &&
		    (item->format = catalog_get(&excerpt->meta->catalog, item->record.kind)))
			break;
	return got;
}

static int survey(struct excerpt *excerpt, struct error *err)
{
	const struct snapshot *snapshot = excerpt->snapshot;
	CLEANUP(merge_free) struct merge merge = {.source = snapshot->events};
	struct item item;
	int got;

	while ((got = next_event(excerpt, &merge, snapshot->from, snapshot->to, &item, err)) > 0)
		if (!note_event(excerpt, &item))
			return fail_memory(err);
	return got ? -1 : source_rewind(snapshot->events, err);
}

/* Replays what was mapped before the start, and states it again for the processes that appear. */
static int restate_mappings(struct excerpt *excerpt, struct error *err)
{
	const struct format *mmap = catalog_find(&excerpt->meta->catalog, "ktr:mmap");
	struct source *source = excerpt->snapshot->mappings;
	CLEANUP(merge_free) struct merge merge = {.source = source};
	CLEANUP(spaces_free) struct spaces spaces = {0};
	struct item item;
	int got;

	if (!mmap)
		return 0;
	while ((got = next_event(excerpt, &merge, source->wants.from, excerpt->snapshot->from - 1,
				 &item, err)) > 0)
		if (!spaces_note(&spaces, item.format, &item.record))
			return fail_memory(err);
	excerpt->mappings.ids[SIDE_MMAP] = mmap->id;
	map_each (slot, &spaces.by_tgid) {
		const struct occasion *first = map_get(&excerpt->processes, slot->key);

		if (!first)
			continue;
		array_each (mapping, (const struct mappings *)slot->value) {
			outbox_add_mmap(&excerpt->mappings, first, mapping);
			if (!map_put(&excerpt->objects, mapping->object, excerpt))
				return fail_memory(err);
		}
	}
	return got;
}

/* These spans are made only of followed tasks, which the excerpt's own events may not show. */
static bool note_victim(struct excerpt *excerpt, const struct incident *incident)
{
	struct ktr_task *task = map_get(&excerpt->tasks.by_pid, (uint32_t)incident->pid);

	return !task || incident->condition->kind != WHEN_SPAN ||
	       !spans_are_of_scheduler(incident->condition->subject) ||
	       map_put(&excerpt->followed, task->pid, task);
}

/* Their births may be gone, so a reader could not tell that they descend from the listed ones. */
static bool list_followed(struct excerpt *excerpt)
{
	CLEANUP(map_free) struct map listed = {0};

	map_each (slot, &excerpt->followed) {
		const struct ktr_task *task = slot->value;
		int32_t id = task->tgid ? task->tgid : task->pid;

		if ((task->parent && map_get(&excerpt->followed, task->parent->pid)) ||
		    map_get(&listed, id))
			continue;
		if (!map_put(&listed, id, excerpt))
			return false;
		array_each (buffer, &excerpt->meta->buffers)
			if (buffer->coverage == COVERS_TASKS && !ids_contain(&buffer->pids, id) &&
			    !array_add(&buffer->pids, id))
				return false;
	}
	return true;
}

static bool copy_task(struct meta *to, const struct meta *from, int32_t pid)
{
	const struct task_note *note = map_get(&from->tasks, (uint32_t)pid);

	if (!note)
		return true;
	if (!meta_set_task(to, pid, note->tgid, bytes_of(note->comm)))
		return false;
	meta_set_task_bits(to, pid, note->bits);
	return true;
}

/* Moves the names and symbols in use to `names`, and frees the others. */
static bool split_off_names(struct excerpt *excerpt, struct meta *names)
{
	struct meta *meta = excerpt->meta;

	array_each (task, &excerpt->tasks.all)
		if (!copy_task(names, meta, (*task)->pid) || !copy_task(names, meta, (*task)->tgid))
			return false;
	map_each (slot, &excerpt->objects) {
		struct object_note *object = map_get(&meta->objects, slot->key);

		if (object && !map_put(&names->objects, slot->key, object))
			return false;
		if (object)
			map_remove(&meta->objects, slot->key);
	}
	map_free_values(&meta->tasks);
	meta_free_objects(meta);
	names->kernel = meta->kernel;
	meta->kernel = (struct symtab){0};
	return true;
}

static bool describe_times(struct meta *meta, const struct snapshot *snapshot)
{
	uint64_t date = meta_get_number(meta, META_DATE) - meta_get_number(meta, META_START);

	return meta_set_number(meta, META_DATE, date + snapshot->from) &&
	       meta_set_number(meta, META_START, snapshot->from) &&
	       meta_set_number(meta, META_END, snapshot->to);
}

static bool describe_incident(struct meta *meta, const struct incident *incident)
{
	const struct condition *condition = incident->condition;

	return meta_set(meta, META_INCIDENT_WHEN, bytes_of(condition->text)) &&
	       meta_set(meta, META_INCIDENT_SPAN,
			bytes_of(condition->kind == WHEN_SPAN ? condition->subject
							      : incident->name)) &&
	       meta_set_number(meta, META_INCIDENT_PID, (uint32_t)incident->pid) &&
	       meta_set_number(meta, META_INCIDENT_START, incident->start) &&
	       meta_set_number(meta, META_INCIDENT_END, incident->end);
}

/* In two parts, since a file repeats its first metadata. */
static int write_meta(struct excerpt *excerpt, const struct incident *incident, struct sink *sink,
		      struct error *err)
{
	CLEANUP(meta_free) struct meta names = {0};

	if ((incident && !note_victim(excerpt, incident)) || !list_followed(excerpt) ||
	    !split_off_names(excerpt, &names) ||
	    !describe_times(excerpt->meta, excerpt->snapshot) ||
	    (incident && !describe_incident(excerpt->meta, incident)))
		return fail_memory(err);
	return sink_meta(sink, excerpt->meta, err) ? -1 : sink_meta(sink, &names, err);
}

/* A loss stays if any of its hole, which ends with the next record, lies within. */
static void trim(struct batch *batch, const struct snapshot *snapshot)
{
	const struct record *end = batch->records.items + batch->records.count;
	size_t kept = 0;

	array_each (record, &batch->records) {
		uint64_t until = record_is_event(record) ? record->ts
				 : record + 1 < end      ? record[1].ts
							 : UINT64_MAX;

		if (record->kind == RECORD_DAMAGE || until < snapshot->from ||
		    record->ts > snapshot->to)
			continue;
		record->ts = MAX(record->ts, snapshot->from);
		batch->records.items[kept++] = *record;
	}
	batch->records.count = kept;
}

static int copy_events(const struct snapshot *snapshot, struct sink *sink, uint64_t *events,
		       struct error *err)
{
	CLEANUP(batch_free) struct batch batch = {0};
	uint64_t horizon;
	int got;

	while ((got = source_next(snapshot->events, &batch, &horizon, err)) > 0) {
		trim(&batch, snapshot);
		if (!batch.records.count)
			continue;
		*events += census_of_batch(&batch).events;
		if (sink_batch(sink, &batch, err) ||
		    (horizon > snapshot->from && horizon <= snapshot->to &&
		     sink_watermark(sink, horizon, err)))
			return -1;
	}
	return got;
}

int excerpt_write(struct snapshot *snapshot, const struct incident *incident, struct sink *sink,
		  uint64_t *events, struct error *err)
{
	CLEANUP(excerpt_free)
	struct excerpt excerpt = {snapshot, &snapshot->events->meta,
				  .tasks = {.source = snapshot->events, .looked_ahead = true}};

	if (survey(&excerpt, err) || restate_mappings(&excerpt, err) ||
	    write_meta(&excerpt, incident, sink, err))
		return -1;
	array_each (lane, &excerpt.mappings.by_cpu)
		*events += lane->batch.records.count;
	outbox_set_aside(&excerpt.mappings, true);
	return outbox_send_aside(&excerpt.mappings, sink, err)
		       ? -1
		       : copy_events(snapshot, sink, events, err);
}
