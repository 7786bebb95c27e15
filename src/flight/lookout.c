/*
 * A model never frees a dead task, and a new one would not know the spans that are under way. So
 * once the model on watch has grown, its relief starts to follow the same events in silence. When
 * that has grown too, it takes over, and another relief starts.
 */
#include "flight/lookout.h"

#include <fnmatch.h>

#include "model/spans.h"
#include "model/timeline.h"

#define GROWN_SIZE (4 << 20)
/* A span that is shorter than this, or than twice the threshold, is never missed. */
#define SHORTEST_OVERLAP_NS (10 * NS_PER_S)
/* Rough sizes, with what the allocator adds. */
#define TASK_SIZE 128
#define TEXT_SIZE 128

struct shift {
	struct vigil *vigil;
	struct stream stream; /* for its tasks: the vigil does the merging */
	struct arena arena;
	struct model model;
	uint64_t began;
};

struct vigil {
	struct lookout *lookout;
	struct source *source;
	struct merge merge;
	struct shift *on_watch, *relief; /* the second may be NULL */
	uint8_t *kinds;
	uint64_t checked_at;
};

static void report(const struct shift *shift, const char *name, const struct ktr_task *task,
		   uint64_t start, uint64_t length)
{
	const struct lookout *lookout = shift->vigil->lookout;
	struct incident incident = {lookout->condition, .pid = task->pid, .start = start,
				    .end = start + length};

	snprintf(incident.name, sizeof(incident.name), "%s", name);
	snprintf(incident.comm, sizeof(incident.comm), "%s", task->comm);
	lookout->on_incident(lookout->context, &incident);
}

static void on_span(void *context, const struct ktr_span *span)
{
	const struct shift *shift = context;
	struct lookout *lookout = shift->vigil->lookout;

	if (shift != shift->vigil->on_watch)
		return;
	if (!span->is_paired) {
		lookout->unpaired++;
		return;
	}
	stats_add(&lookout->arena, &lookout->spans, span->duration_ns, span->start_ns);
	if (span->duration_ns > lookout->condition->threshold_ns)
		report(shift, span->name, span->task, span->start_ns, span->duration_ns);
}

static void on_event(void *context, const struct ktr_event *event)
{
	const struct shift *shift = context;

	if (shift == shift->vigil->on_watch)
		report(shift, event->item.format->full_name, event->task, event->item.ts, 0);
}

static bool was_recorded(const struct meta *meta, const struct format *format)
{
	array_each (buffer, &meta->buffers)
		if (ids_contain(&buffer->enabled, format->id))
			return true;
	return !strcmp(format->full_name, "ftrace:print");
}

static void listen_to_events(struct shift *shift, const char *pattern)
{
	struct model *model = &shift->model;
	bool has_any = false;

	array_each (format, &model->meta->catalog.formats) {
		if (was_recorded(model->meta, *format) &&
		    event_pattern_matches(pattern, (*format)->system, (*format)->name)) {
			model_listen(model, *format, on_event, shift);
			has_any = true;
		}
	}
	if (has_any)
		return;
	fail(model->arena->err, "--when: no event that is recorded matches '%s'", pattern);
	arena_escape(model->arena);
}

static void shift_free(struct shift *shift)
{
	if (!shift)
		return;
	model_free(&shift->model);
	arena_free(&shift->arena);
	tasks_free(&shift->stream.tasks);
	selector_free(&shift->stream.selector);
	free(shift);
}

static void start_shift(struct vigil *vigil, struct shift **place, uint64_t now)
{
	static const struct selection all;
	const struct condition *condition = vigil->lookout->condition;
	struct arena *outer = &vigil->lookout->arena;
	struct shift *shift = *place = calloc(1, sizeof(*shift));

	arena_require(outer, shift);
	*shift = (struct shift){vigil, .arena.err = outer->err, .began = now};
	memcpy(shift->arena.escape, outer->escape, sizeof(jmp_buf));
	if (stream_open(&shift->stream, vigil->source, &all, outer->err))
		arena_escape(outer);
	shift->stream.start = now;
	shift->stream.has_started = true;
	selector_set_start(&shift->stream.selector, now, true);
	model_init(&shift->model, &shift->arena, &shift->stream, (struct model_options){0});
	if (condition->is_span && vigil->lookout->listen)
		vigil->lookout->listen(vigil->lookout->context, &shift->model, on_span, shift);
	else if (condition->is_span)
		spans_listen(&shift->model, condition->subject, on_span, shift);
	else
		listen_to_events(shift, condition->subject);
}

static bool has_grown(const struct shift *shift)
{
	uint64_t size = shift->stream.tasks.all.count * TASK_SIZE + shift->arena.size +
			intern_count(&shift->arena.texts) * TEXT_SIZE;

	array_each (map, &shift->arena.maps)
		size += (*map)->capacity * sizeof(struct map_slot);
	return size >= GROWN_SIZE;
}

static void change_shifts_if_due(struct vigil *vigil, uint64_t now)
{
	const struct shift *newest = vigil->relief ? vigil->relief : vigil->on_watch;
	uint64_t overlap = MAX(SHORTEST_OVERLAP_NS, 2 * vigil->lookout->condition->threshold_ns);

	/* A new model would not know of a hole that is open. */
	if (now - MIN(now, newest->began) < overlap || newest->model.open_holes ||
	    !has_grown(newest))
		return;
	if (vigil->relief) {
		shift_free(vigil->on_watch);
		vigil->on_watch = take(vigil->relief);
	}
	timeline_hand_over(&vigil->on_watch->model);
	start_shift(vigil, &vigil->relief, now);
}

static bool before_read(void *context)
{
	struct vigil *vigil = context;
	uint64_t horizon = vigil->merge.horizon;

	if (horizon != UINT64_MAX && horizon >= vigil->checked_at + NS_PER_S) {
		vigil->checked_at = horizon;
		meta_forget(&vigil->source->meta, horizon, horizon);
		change_shifts_if_due(vigil, horizon);
	}
	return true;
}

/* The rest, often most of the trace, need not be unpacked. */
static void ask_for_kinds(struct vigil *vigil)
{
	const struct model *model = &vigil->on_watch->model;

	if (model->any_event.count)
		return;
	vigil->kinds = calloc(RECORD_LOSS, sizeof(*vigil->kinds));
	arena_require(model->arena, vigil->kinds);
	array_each (format, &model->meta->catalog.formats) {
		uint32_t id = (*format)->id;

		if (tasks_want(*format) ||
		    (id < model->listeners.count && model->listeners.items[id].count))
			vigil->kinds[id] = WANTED_FROM_START;
	}
	vigil->source->wants.kinds = vigil->kinds;
}

static void pass_on(struct shift *shift, struct item item)
{
	arena_require(&shift->arena,
		      item.type != ITEM_EVENT || tasks_note(&shift->stream.tasks, &item));
	model_take(&shift->model, &(struct ktr_event){item});
}

static int keep_watch(struct vigil *vigil, struct error *err)
{
	const struct meta *meta = &vigil->source->meta;
	struct item item;
	int got;

	start_shift(vigil, &vigil->on_watch, meta_get_number(meta, META_START));
	ask_for_kinds(vigil);
	while ((got = merge_next(&vigil->merge, &item, err)) > 0) {
		if (item.type == ITEM_EVENT &&
		    !(item.format = catalog_get(&meta->catalog, item.record.kind)))
			continue;
		pass_on(vigil->on_watch, item);
		if (vigil->relief)
			pass_on(vigil->relief, item);
	}
	if (!got)
		model_finish(&vigil->on_watch->model);
	return got;
}

static int keep_watch_or_escape(struct vigil *vigil, struct error *err)
{
	vigil->lookout->arena.err = err;
	if (setjmp(vigil->lookout->arena.escape))
		return -1;
	return keep_watch(vigil, err);
}

/* A recorder that waits all night for a misspelt function is worse than one that does not start. */
static int check_function(const struct meta *meta, const char *subject, struct error *err)
{
	static const char prefix[] = "call:";

	if (!starts_with(subject, prefix))
		return 0;
	const char *wanted = subject + strlen(prefix);

	array_each (buffer, &meta->buffers)
		if (!strcmp(buffer->tracer, "function_graph"))
			return 0;
	map_each (slot, &meta->probes) {
		const struct probe_note *probe = slot->value;

		if (probe->role == PROBE_RETURN &&
		    (!strcmp(wanted, probe->function) || !fnmatch(wanted, probe->function, 0)))
			return 0;
	}
	return fail(err, "--when: no probe times a function called '%s'", wanted);
}

int lookout_run(struct lookout *lookout, struct source *source, struct error *err)
{
	struct vigil vigil = {lookout, source, {source, before_read, &vigil}};

	if (check_function(&source->meta, lookout->condition->subject, err))
		return -1;
	int result = keep_watch_or_escape(&vigil, err);

	source_want_all(source);
	shift_free(vigil.on_watch);
	shift_free(vigil.relief);
	merge_free(&vigil.merge);
	free(vigil.kinds);
	return result;
}

void lookout_free(struct lookout *lookout)
{
	arena_free(&lookout->arena);
}
