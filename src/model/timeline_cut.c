#include "model/timeline_cut.h"

#include "model/timeline_state.h"

struct timeline_cutter {
	struct timeline *timeline;
	ARRAY(struct interval_listener) listeners;
	uint64_t cut_at;
};

static void pass_the_rest(void *context, const struct ktr_interval *whole)
{
	const struct timeline_cutter *cutter = context;
	struct ktr_interval rest = *whole;

	if (rest.start_ns < cutter->cut_at) {
		uint64_t given = cutter->cut_at - rest.start_ns;

		/* A sleep is reported once its task runs again, which may be in a later period. */
		if (rest.is_known && rest.duration_ns < given)
			return;
		rest.start_ns = cutter->cut_at;
		rest.duration_ns -= rest.is_known ? given : 0;
		rest.open_at_start = true;
	}
	array_each (listener, &cutter->listeners)
		listener->handle(listener->context, &rest);
}

struct timeline_cutter *timeline_cutter_new(struct model *model)
{
	struct timeline *timeline = model->timeline;

	if (!timeline)
		return NULL;
	struct timeline_cutter *cutter = arena_new(model->arena, struct timeline_cutter);

	cutter->timeline = timeline;
	array_each (listener, &timeline->listeners)
		*arena_push(model->arena, &cutter->listeners) = *listener;
	timeline->listeners.count = 0;
	if (cutter->listeners.count)
		timeline_listen(model, pass_the_rest, cutter);
	return cutter;
}

void timeline_cut(struct timeline_cutter *cutter)
{
	if (!cutter)
		return;
	struct timeline *timeline = cutter->timeline;
	struct audience *wakeups = timeline->wakeups, *runqueues = timeline->runqueues,
			*offcpus = timeline->offcpus;
	struct audience *nobody = &(struct audience){0};

	/* The timeline's ending changes nothing. Its spans are kept back: they will have an end. */
	timeline->wakeups = timeline->runqueues = timeline->offcpus = nobody;
	array_each (ending, &timeline->model->endings)
		if (ending->context == timeline)
			ending->run(timeline);
	timeline->wakeups = wakeups;
	timeline->runqueues = runqueues;
	timeline->offcpus = offcpus;
	cutter->cut_at = timeline->model->now;
}

static bool is_dead(const struct ktr_task *task)
{
	return task && task->schedule && task->schedule->phase == PHASE_DEAD;
}

static void drop_the_dead(struct model *model, struct ids *pids)
{
	size_t kept = 0;

	array_each (pid, pids) {
		const struct task *task = map_get(&model->stream->tasks.by_pid, *pid);

		if (!task || task->number >= model->tasks.count ||
		    !is_dead(model->tasks.items[task->number]))
			pids->items[kept++] = *pid;
	}
	pids->count = kept;
}

static void add_the_living(struct model *model, struct ids *pids)
{
	array_each (entry, &model->tasks) {
		const struct ktr_task *task = *entry;

		if (task && task->schedule && !is_dead(task) &&
		    is_followed(model->timeline, task) && !ids_contain(pids, task->task->pid))
			arena_require(model->arena, array_add(pids, task->task->pid));
	}
}

void timeline_hand_over(struct model *model)
{
	if (!model->timeline || !model->timeline->is_filtered)
		return;
	array_each (buffer, &model->meta->buffers) {
		if (buffer->coverage == COVERS_TASKS) {
			drop_the_dead(model, &buffer->pids);
			add_the_living(model, &buffer->pids);
		}
	}
}
