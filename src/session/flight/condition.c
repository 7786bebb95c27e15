/*
 * A model keeps the names of dead tasks, and every stack and text, and a new one would not know the
 * spans that are under way. So once the current model has grown, the next starts to follow the same
 * events in silence. When that has grown too, it takes over, and another starts.
 */
#include "session/flight/condition.h"

#include <fnmatch.h>

#include "model/sched/timeline.h"
#include "model/spans.h"
#include "model/values.h"

#define GROWN_SIZE (4 << 20)
/* A span that is shorter than this, or than twice the threshold, is never missed. */
#define SHORTEST_OVERLAP_NS (10 * NS_PER_S)
/* Rough sizes, with what the allocator adds. */
#define TASK_SIZE 128
#define TEXT_SIZE 128

struct generation {
	struct watcher *watcher;
	struct stream stream; /* for its tasks: the watcher does the merging */
	struct arena arena;
	struct model model;
	uint64_t began;
	bool shows_bystanders;
};

struct watcher {
	struct condition_watch *watch;
	struct source *source;
	struct merge merge;
	struct generation *current, *next; /* the second may be NULL */
	uint8_t *kinds;
	uint64_t checked_at;
};

static void report(const struct generation *generation, const char *name,
		   const struct ktr_task *task, struct incident incident)
{
	const struct condition_watch *watch = generation->watcher->watch;

	incident.condition = watch->condition;
	incident.pid = task->pid;
	snprintf(incident.name, sizeof(incident.name), "%s", name);
	snprintf(incident.comm, sizeof(incident.comm), "%s", task->comm);
	watch->on_incident(watch->context, &incident);
}

/* A process's name stands for all its threads, as it does for whom to record. */
static bool is_chosen(const struct generation *generation, const struct ktr_task *task)
{
	const struct condition *condition = generation->watcher->watch->condition;
	const struct selection chosen = {
		.comms = condition->comms, .pids = condition->pids, .tgids = condition->pids};

	if ((!chosen.comms.count && !chosen.pids.count) || selection_names_task(&chosen, task))
		return true;
	const struct task_note *leader =
		task->tgid && task->tgid != task->pid
			? map_get(&generation->model.meta->tasks, (uint32_t)task->tgid)
			: NULL;

	return leader && selection_names_task(
				 &chosen, &(struct ktr_task){task->tgid, task->tgid, leader->comm});
}

/* As --why does, when it records a command or some processes. */
static bool shows_bystanders(const struct model *model)
{
	const struct format *format = model_format(model, "sched:sched_switch");

	array_each (buffer, &model->meta->buffers)
		if (format && buffer->coverage == COVERS_MACHINE &&
		    ids_contain(&buffer->enabled, format->id))
			return model_has_pid_filter(model);
	return false;
}

static bool is_of_bystander(const struct generation *generation, const struct ktr_span *span)
{
	return generation->shows_bystanders && spans_are_of_scheduler(span->kind) &&
	       !model_covers(&generation->model, span->task);
}

static void on_span(void *context, const struct ktr_span *span)
{
	const struct generation *generation = context;
	struct condition_watch *watch = generation->watcher->watch;

	if (generation != generation->watcher->current ||
	    span_is_hidden(&generation->model, span) || !is_chosen(generation, span->task) ||
	    is_of_bystander(generation, span))
		return;
	if (!span->is_paired) {
		watch->unpaired++;
		return;
	}
	stats_add(&watch->arena, &watch->spans, span->duration_ns, span->start_ns);
	if (span->duration_ns > watch->condition->threshold_ns)
		report(generation, span->name, span->task,
		       (struct incident){.start = span->start_ns,
					 .end = span->start_ns + span->duration_ns,
					 .severity = span->duration_ns});
}

/* An interrupt, a wakeup or a switch may be about another task than the one that runs. */
static bool is_of_ktr_alone(const struct ktr_event *event)
{
	return model_hides(event->model, event->task) && !context_of(event) &&
	       (!event->item.named_by || !event->item.named->pid ||
		model_hides(event->model, event->item.named));
}

/* The task whose incident an event is, or NULL if it is none. */
static const struct ktr_task *victim_of(const struct generation *generation,
					const struct ktr_event *event)
{
	if (generation != generation->watcher->current || is_of_ktr_alone(event))
		return NULL;
	if (is_chosen(generation, event->task))
		return event->task;
	return event->item.named_by && is_chosen(generation, event->item.named) ? event->item.named
										: NULL;
}

static void on_event(void *context, const struct ktr_event *event)
{
	const struct ktr_task *victim = victim_of(context, event);

	if (victim)
		report(context, event->item.format->full_name, victim,
		       (struct incident){.start = event->item.ts, .end = event->item.ts});
}

static int compare_amounts(struct amount a, struct amount b)
{
	if (a.is_negative != b.is_negative)
		return a.is_negative ? -1 : 1;
	return a.is_negative ? COMPARE(b.magnitude, a.magnitude)
			     : COMPARE(a.magnitude, b.magnitude);
}

static uint64_t distance(struct amount a, struct amount b)
{
	if (a.is_negative != b.is_negative)
		return a.magnitude + MIN(b.magnitude, UINT64_MAX - a.magnitude);
	return MAX(a.magnitude, b.magnitude) - MIN(a.magnitude, b.magnitude);
}

static void on_value(void *context, const struct ktr_value *value)
{
	const struct generation *generation = context;
	const struct condition *condition = generation->watcher->watch->condition;
	struct amount amount = {value->magnitude, value->is_negative};
	int order = compare_amounts(amount, condition->limit);
	bool fits = order < 0 ? condition->below : order > 0 ? condition->above : condition->equal;
	const struct ktr_task *victim = fits ? victim_of(generation, value->event) : NULL;

	if (victim)
		report(generation, value->name, victim,
		       (struct incident){.start = value->event->item.ts,
					 .end = value->event->item.ts,
					 .value = amount,
					 .severity = condition_ranks(condition)
							     ? distance(amount, condition->limit)
							     : 0});
}

static bool was_recorded(const struct meta *meta, const struct format *format)
{
	array_each (buffer, &meta->buffers)
		if (ids_contain(&buffer->enabled, format->id))
			return true;
	return !strcmp(format->full_name, "ftrace:print");
}

static void listen_to_events(struct generation *generation, const char *pattern)
{
	struct model *model = &generation->model;
	bool has_any = false;

	array_each (format, &model->meta->catalog.formats) {
		if (was_recorded(model->meta, *format) &&
		    event_pattern_matches(pattern, (*format)->system, (*format)->name)) {
			model_listen(model, *format, on_event, generation);
			has_any = true;
		}
	}
	if (has_any)
		return;
	fail(model->arena->err, "--when: no event that is recorded matches '%s'", pattern);
	arena_escape(model->arena);
}

static void generation_free(struct generation *generation)
{
	if (!generation)
		return;
	model_free(&generation->model);
	arena_free(&generation->arena);
	tasks_free(&generation->stream.tasks);
	selector_free(&generation->stream.selector);
	free(generation);
}

static void start_generation(struct watcher *watcher, struct generation **place, uint64_t now)
{
	static const struct selection all;
	const struct condition *condition = watcher->watch->condition;
	struct arena *outer = &watcher->watch->arena;
	struct generation *generation = *place = calloc(1, sizeof(*generation));

	arena_require(outer, generation);
	*generation = (struct generation){watcher, .arena.err = outer->err, .began = now};
	memcpy(generation->arena.escape, outer->escape, sizeof(jmp_buf));
	if (stream_open(&generation->stream, watcher->source, &all, outer->err))
		arena_escape(outer);
	generation->stream.start = now;
	generation->stream.has_started = true;
	selector_set_start(&generation->stream.selector, now, true);
	model_init(&generation->model, &generation->arena, &generation->stream,
		   (struct model_options){.shows_own_tasks = watcher->watch->watches_self});
	generation->shows_bystanders = shows_bystanders(&generation->model);
	if (condition->kind == WHEN_SPAN && watcher->watch->listen)
		watcher->watch->listen(watcher->watch->context, &generation->model, on_span,
				       generation);
	else if (condition->kind == WHEN_SPAN)
		spans_listen(&generation->model, condition->subject, on_span, generation);
	else if (condition->kind == WHEN_VALUE)
		values_listen(&generation->model, condition->subject, on_value, generation);
	else
		listen_to_events(generation, condition->subject);
}

static bool has_grown(const struct generation *generation)
{
	uint64_t size = generation->stream.tasks.all.count * TASK_SIZE + generation->arena.size +
			intern_count(&generation->arena.texts) * TEXT_SIZE;

	array_each (map, &generation->arena.maps)
		size += (*map)->capacity * sizeof(struct map_slot);
	return size >= GROWN_SIZE;
}

/* The next model will not have seen the births by which this one knows who is recorded. */
static void hand_over(struct model *model)
{
	timeline_hand_over(model);
	array_each (buffer, &model->meta->buffers) {
		if (buffer->coverage != COVERS_TASKS || !shows_bystanders(model))
			continue;
		struct ids living = {0};
		bool ok = true;

		array_each (pid, &buffer->pids) {
			const struct ktr_task *task = map_get(&model->stream->tasks.by_pid, *pid);

			ok &= (task && task->has_died) || array_add(&living, *pid);
		}
		array_each (thread, &model->threads) {
			const struct ktr_task *task = (*thread)->task;

			if (!task->has_died && model_covers(model, task) &&
			    !ids_contain(&living, task->pid))
				ok &= array_add(&living, task->pid);
		}
		ids_free(&buffer->pids);
		buffer->pids = living;
		arena_require(model->arena, ok);
	}
}

static void renew_if_due(struct watcher *watcher, uint64_t now)
{
	const struct generation *newest = watcher->next ? watcher->next : watcher->current;
	uint64_t overlap = MAX(SHORTEST_OVERLAP_NS, 2 * watcher->watch->condition->threshold_ns);

	/* A new model would not know of a hole that is open. */
	if (now - MIN(now, newest->began) < overlap || newest->model.open_holes ||
	    !has_grown(newest))
		return;
	if (watcher->next) {
		generation_free(watcher->current);
		watcher->current = take(watcher->next);
	}
	hand_over(&watcher->current->model);
	start_generation(watcher, &watcher->next, now);
}

static bool before_read(void *context)
{
	struct watcher *watcher = context;
	uint64_t horizon = watcher->merge.horizon;

	if (horizon != UINT64_MAX && horizon >= watcher->checked_at + NS_PER_S) {
		watcher->checked_at = horizon;
		meta_forget(&watcher->source->meta, horizon, horizon);
		renew_if_due(watcher, horizon);
	}
	return true;
}

/* The rest, often most of the trace, need not be unpacked. */
static void ask_for_kinds(struct watcher *watcher)
{
	const struct model *model = &watcher->current->model;

	if (model->any_event.count)
		return;
	watcher->kinds = calloc(RECORD_LOSS, sizeof(*watcher->kinds));
	arena_require(model->arena, watcher->kinds);
	array_each (format, &model->meta->catalog.formats) {
		uint32_t id = (*format)->id;

		if (tasks_want(*format) ||
		    (id < model->listeners.count && model->listeners.items[id].count))
			watcher->kinds[id] = WANTED_FROM_START;
	}
	watcher->source->wants.kinds = watcher->kinds;
}

static void pass_on(struct generation *generation, struct item item)
{
	arena_require(&generation->arena,
		      item.type != ITEM_EVENT || tasks_note(&generation->stream.tasks, &item));
	model_take(&generation->model, &(struct ktr_event){item});
}

static int keep_watch(struct watcher *watcher, struct error *err)
{
	const struct meta *meta = &watcher->source->meta;
	struct item item;
	int got;

	start_generation(watcher, &watcher->current, meta_get_number(meta, META_START));
	ask_for_kinds(watcher);
	while ((got = merge_next(&watcher->merge, &item, err)) > 0) {
		if (item.type == ITEM_EVENT &&
		    !(item.format = catalog_get(&meta->catalog, item.record.kind)))
			continue;
		pass_on(watcher->current, item);
		if (watcher->next)
			pass_on(watcher->next, item);
	}
	if (!got)
		model_finish(&watcher->current->model);
	return got;
}

static int keep_watch_or_escape(struct watcher *watcher, struct error *err)
{
	watcher->watch->arena.err = err;
	if (setjmp(watcher->watch->arena.escape))
		return -1;
	return keep_watch(watcher, err);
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

int condition_watch_run(struct condition_watch *watch, struct source *source, struct error *err)
{
	struct watcher watcher = {watch, source, {source, before_read, &watcher}};

	if (check_function(&source->meta, watch->condition->subject, err))
		return -1;
	int result = keep_watch_or_escape(&watcher, err);

	source_want_all(source);
	generation_free(watcher.current);
	generation_free(watcher.next);
	merge_free(&watcher.merge);
	free(watcher.kinds);
	return result;
}

void condition_watch_free(struct condition_watch *watch)
{
	arena_free(&watch->arena);
}
