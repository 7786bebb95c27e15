/* Keeps the tracks, and hands their rows to the sink. */
#include <inttypes.h>

#include "model/sched/timeline.h"
#include "model/stacks/reading.h"
#include "views/tracks/tracker.h"

static struct track *obtain(struct tracker *tracker, struct map *map, uint64_t key,
			    struct track wanted)
{
	struct track *track = map_get(map, key);

	if (likely(track))
		return track;
	track = arena_map_add(tracker->arena, map, key, sizeof(*track));
	*track = wanted;
	track->number = tracker->tracks.count;
	return *arena_push(tracker->arena, &tracker->tracks) = track;
}

const struct track *track_of_cpu(struct tracker *tracker, enum track_kind kind, uint32_t cpu)
{
	return obtain(tracker, tracker->by_key, map_pair(kind, cpu),
		      (struct track){kind, .cpu = cpu});
}

const struct track *track_of_thread(struct tracker *tracker, enum track_kind kind,
				    const struct ktr_task *thread, uint32_t cpu)
{
	const struct ktr_task *task = thread;
	const struct track *known = map_get(tracker->by_key, map_pair(kind, task->number));

	if (likely(known))
		return known;
	return obtain(tracker, tracker->by_key, map_pair(kind, task->number),
		      (struct track){kind, .cpu = cpu, .task = task->number, .pid = task->pid,
				     .tgid = task->tgid && task->pid ? task->tgid : task->pid,
				     .is_own = model_hides(tracker->model, task)});
}

const struct track *track_named(struct tracker *tracker, enum track_kind kind, const char *name,
				int32_t pid)
{
	const uint64_t parts[] = {kind, (uintptr_t)name, pid};
	const char *key =
		arena_intern(tracker->arena, (struct bytes){(const char *)parts, sizeof(parts)});

	return obtain(tracker, tracker->texts, (uintptr_t)key,
		      (struct track){kind, .pid = pid, .tgid = pid, .name = name});
}

bool tracker_emit(struct tracker *tracker, struct track_row *row)
{
	uint64_t start = tracker->model->stream->start;
	uint64_t origin = tracker->sink->wants_clock_times ? 0 : start;
	uint64_t from = MAX(start, tracker->selector->from), to = tracker->selector->to;

	if (row->end < from || row->start > to || from > to)
		return false;
	row->start = MAX(row->start, from) - origin;
	row->end = MIN(row->end, to) - origin;
	if (!tracker->sink->row(tracker->sink, row))
		tracker->analysis->has_stopped = true;
	return true;
}

void tracker_draw_value(struct tracker *tracker, const char *name, int32_t pid, double value)
{
	uint64_t now = tracker->model->now;

	tracker_emit(tracker,
		     &(struct track_row){ROW_VALUE, track_named(tracker, TRACK_COUNTER, name, pid),
					 NULL, now, now, name, .value = value});
}

/* False if another function has the name. */
static bool claim_name(struct tracker *tracker, const char *name)
{
	if (map_get(tracker->name_owners, (uintptr_t)name))
		return false;
	arena_require(tracker->arena, map_put(tracker->name_owners, (uintptr_t)name, tracker));
	return true;
}

static const char *free_name(struct tracker *tracker, const struct ktr_function *function)
{
	const char *slash = strrchr(function->file, '/');
	const char *name = arena_intern(tracker->arena, bytes_of(function->name));

	if (claim_name(tracker, name))
		return name;
	name = arena_format(tracker->arena, "%s (%s:%u)", function->name,
			    slash ? slash + 1 : function->file, function->line);
	if (*function->file && claim_name(tracker, name))
		return name;
	name = arena_format(tracker->arena, "%s (%s+0x%" PRIx64 ")", function->name,
			    function->object, function->address);
	if (claim_name(tracker, name))
		return name;
	return arena_format(tracker->arena, "%s (%s #%u)", function->name, function->object,
			    function->number);
}

/* Rows cannot wait for the end of the trace, so the first of several namesakes keeps its name. */
const char *tracker_function_name(struct tracker *tracker, const struct ktr_function *function)
{
	const char **name = arena_map_at(tracker->arena, tracker->function_names, function->number,
					 sizeof(*name));

	if (likely(*name))
		return *name;
	/* A probed function and the same one in a stack are two to the model. */
	const char *place = arena_format(tracker->arena, "%" PRIx64 " %s %s %s", function->address,
					 function->object, function->path, function->name);
	const char **shared =
		arena_map_at(tracker->arena, tracker->texts, (uintptr_t)place, sizeof(*shared));

	if (!*shared)
		*shared = free_name(tracker, function);
	return *name = *shared;
}

const char *tracker_place_of(struct tracker *tracker, const struct ktr_stack *stack)
{
	if (!stack)
		return NULL;
	const char **place =
		arena_map_at(tracker->arena, tracker->places, (uintptr_t)stack, sizeof(*place));
	const struct ktr_function *frame = *place ? NULL : stack_place(stack);

	if (frame)
		*place = tracker_function_name(tracker, frame);
	return *place;
}

const struct track_stack *tracker_whole_stack(struct tracker *tracker,
					      const struct ktr_stack *stack)
{
	struct track_stack *whole = map_get(tracker->stacks, (uintptr_t)stack);

	if (likely(whole))
		return whole;
	const struct ktr_stack *shown =
		stack && !stack->is_cut
			? stack
			: stack_within(
				  tracker->model, stack,
				  stack_of_remark(tracker->model, stack ? "[cut]" : "[no stack]"));

	whole = arena_map_add(tracker->arena, tracker->stacks, (uintptr_t)stack,
			      sizeof(*whole) + shown->depth * sizeof(*whole->frames));
	whole->depth = shown->depth;
	for (size_t i = 0; i < shown->depth; i++)
		whole->frames[i] = (struct track_frame){
			shown->frames[i], tracker_function_name(tracker, shown->frames[i])};
	return whole;
}

/* Probes are known in advance, so none of their namesakes need go by its name alone. */
static void withhold_shared_names(struct tracker *tracker)
{
	struct map *first_probes = arena_map(tracker->arena);

	map_each (slot, &tracker->model->meta->probes) {
		const struct probe_note *probe = slot->value;
		const char *name = arena_intern(tracker->arena, bytes_of(probe->function));
		const struct probe_note *first = map_get(first_probes, (uintptr_t)name);

		if (!first)
			arena_require(tracker->arena,
				      map_put(first_probes, (uintptr_t)name, slot->value));
		else if (first->address != probe->address || first->object != probe->object)
			claim_name(tracker, name);
	}
}

struct scrap *scrap_take(struct tracker *tracker)
{
	struct scrap *scrap = tracker->spare;

	if (!scrap)
		return arena_new(tracker->arena, struct scrap);
	tracker->spare = scrap->next;
	return scrap;
}

void scrap_return(struct tracker *tracker, struct scrap *scrap)
{
	scrap->next = tracker->spare;
	tracker->spare = scrap;
}

static void on_hole(void *context, const struct ktr_event *event)
{
	struct tracker *tracker = context;
	const struct item *item = &event->item;
	struct listing_row loss;

	if (item->type != ITEM_LOSS || !selects_cpu(tracker->selector, item->cpu))
		return;
	lister_describe(&tracker->lister, item, LISTING_TEXT, &loss);
	struct track_row row = {
		ROW_SLICE,
		track_of_cpu(tracker, TRACK_LOSSES, item->cpu),
		.start = MIN(item->record.ts, tracker->model->now),
		.end = tracker->model->now,
		.name = loss.kind == LISTING_PAUSE            ? "Pause"
			: loss.kind == LISTING_DAMAGE         ? "Damage in the file"
			: !strcmp(loss.buffer, STACKS_BUFFER) ? "Lost stacks and samples"
							      : "Lost events",
	};

	if (loss.kind == LISTING_PAUSE)
		row.details[0] = text_detail("cause", bytes_of(loss.event));
	if (loss.lost)
		row.details[0] = number_detail("lost", (int64_t)loss.lost);
	tracker_emit(tracker, &row);
}

static void retire(void *context, struct ktr_task *task)
{
	const struct tracker *tracker = context;

	for (enum track_kind kind = TRACK_STATE; kind <= TRACK_EVENTS; kind++) {
		struct track *track = map_get(tracker->by_key, map_pair(kind, task->number));

		if (track)
			track->is_over = true;
	}
}

static void finish(void *context)
{
	struct tracker *tracker = context;
	const struct stream *stream = tracker->model->stream;
	uint64_t end = MAX(stream->start, MIN(tracker->model->now, tracker->selector->to));
	uint64_t start = MIN(end, MAX(stream->start, tracker->selector->from));

	array_each (entry, &tracker->tracks) {
		struct track *track = *entry;

		if (!track_is_of_thread(track))
			continue;
		const struct ktr_task *task = stream->tasks.all.items[track->task];

		track->name = task->comm;
		track->process = track->tgid == task->pid ? task->comm
							  : name_of_process(tracker->model, task);
	}
	tracker->sink->finish(tracker->sink,
			      &(struct track_list){tracker->tracks.items, tracker->tracks.count,
						   stream->start, start - stream->start,
						   end - stream->start, tracker->unknown,
						   timeline_sees_all(tracker->model)});
}

static void start(struct analysis *analysis)
{
	struct arena *arena = &analysis->arena;
	struct tracker *tracker = analysis->drawing.state = arena_new(arena, struct tracker);

	*tracker = (struct tracker){analysis,
				    arena,
				    &analysis->model,
				    &analysis->stream->selector,
				    analysis->drawing.sink,
				    .by_key = arena_map(arena),
				    .threads = arena_map(arena),
				    .texts = arena_map(arena),
				    .function_names = arena_map(arena),
				    .name_owners = arena_map(arena),
				    .places = arena_map(arena),
				    .stacks = arena_map(arena)};
	if (lister_init(&tracker->lister, analysis->model.meta, arena->err))
		arena_escape(arena);
	withhold_shared_names(tracker);
	model_listen_for_holes(tracker->model, on_hole, tracker);
	(tracker->sink->switched ? track_switches : track_states)(tracker);
	track_spans(tracker);
	track_events(tracker);
	model_at_retirement(tracker->model, retire, tracker);
	model_at_end(tracker->model, finish, tracker);
}

static void free_tracker(void *state)
{
	struct tracker *tracker = state;

	lister_free(&tracker->lister);
	buffer_free(&tracker->text);
	unknowns_free(&tracker->unknowns);
}

static void draw_value(void *tracker, const char *counter, double value)
{
	tracker_draw_value(tracker, counter, 0, value);
}

struct drawing tracks_drawing(struct track_sink *sink)
{
	return (struct drawing){start, free_tracker, draw_value, sink};
}
