/* What the other parts of the model, and analyses, ask about threads and about what was recorded.
 */
#include "model/sched/timeline_state.h"

/* Another tool's file does not say what was on, but has the formats of little else. */
void timeline_learn_recording(struct timeline *timeline, const struct format *sched_switch)
{
	struct model *model = timeline->model;

	timeline->is_recorded = true;
	array_each (buffer, &model->meta->buffers)
		timeline->is_recorded &= !buffer->enabled.count;
	array_each (buffer, &model->meta->buffers) {
		timeline->is_thinned |= ids_contain(&buffer->filtered, sched_switch->id);
		if (!ids_contain(&buffer->enabled, sched_switch->id))
			continue;
		timeline->is_recorded = true;
		timeline->is_filtered = buffer->coverage == COVERS_TASKS;
		array_each (pid, &buffer->pids)
			arena_require(model->arena, map_put(timeline->filter_pids, *pid, timeline));
	}
	timeline->has_irq_exits = model_format(model, "irq:irq_handler_exit") ||
				  model_format(model, "irq:softirq_exit");
}

bool is_followed(const struct timeline *timeline, const struct ktr_task *task)
{
	const struct schedule *schedule = schedule_if_any(task);

	if (!timeline->is_filtered || (schedule && schedule->is_followed))
		return true;
	for (const struct ktr_task *line = task; line && line->pid; line = line->parent)
		if (map_get(timeline->filter_pids, line->pid) ||
		    map_get(timeline->filter_pids, line->tgid))
			return true;
	return task_has_joined(task, timeline->model->meta, timeline->model->now);
}

struct ktr_split timeline_clock(struct model *model, const struct ktr_task *task)
{
	const struct schedule *schedule = schedule_if_any(task);

	return schedule ? schedule->clock : (struct ktr_split){0};
}

void timeline_charge_irq(struct model *model, struct ktr_task *task, uint64_t ns)
{
	if (model->timeline && task->thread)
		schedule_of(model->timeline, task)->clock.irq_ns += ns;
}

bool timeline_follows(struct model *model, const struct ktr_task *task)
{
	return model->timeline && model->timeline->is_recorded && task->pid &&
	       is_followed(model->timeline, task);
}

/* Another tool's file does not say whether it had a pid filter, but missing switches do. */
bool timeline_sees_all(const struct model *model)
{
	const struct timeline *timeline = model->timeline;

	return timeline && !timeline->is_filtered &&
	       timeline->broken_chains * 20 <= timeline->switches;
}

/* Another tool's file may have the format of sched_switch, and have had it off. */
static bool shows_switches(struct model *model)
{
	const struct format *format = model_format(model, "sched:sched_switch");
	const struct source *source = model->stream->source;
	bool was_on = model->timeline->switches || census_of_kind(&source->foreseen, format->id) ||
		      census_of_kind(&source->census, format->id);

	array_each (buffer, &model->meta->buffers)
		was_on |= ids_contain(&buffer->enabled, format->id);
	return was_on && !model->timeline->is_thinned;
}

bool timeline_saw_all_of(const struct opening *opening, const struct ktr_event *end)
{
	struct model *model = end->model;
	const struct timeline *timeline = model->timeline;
	const struct schedule *schedule = end->task->thread->schedule;
	uint32_t number = end->item.cpu;

	if (opening->task != end->task || !timeline_follows(model, end->task) ||
	    !shows_switches(model))
		return false;
	const struct cpu *cpu =
		number < timeline->cpus.count ? &timeline->cpus.items[number] : NULL;

	if (!cpu || !cpu->current || cpu->since <= opening->ts)
		return opening->cpu == number && model_cpu_intact_since(model, number, opening->ts);
	return cpu->current == end->task && schedule && schedule->unseen_until < opening->ts &&
	       model_cpu_intact_since(model, number, cpu->since);
}

bool timeline_sees_life_of(const struct ktr_task *task)
{
	const struct schedule *schedule = schedule_if_any(task);

	return schedule && schedule->phase != PHASE_UNSEEN && schedule->phase != PHASE_DEAD;
}

int32_t timeline_priority(const struct ktr_task *task)
{
	const struct schedule *schedule = schedule_if_any(task);

	return schedule ? schedule->priority : KTR_NO_PRIORITY;
}

uint64_t timeline_exit_time(const struct ktr_task *task)
{
	const struct schedule *schedule = schedule_if_any(task);

	return schedule && schedule->phase == PHASE_DEAD ? schedule->since : UINT64_MAX;
}

const struct ktr_stack *timeline_sleep_stack(const struct ktr_task *task, uint64_t since)
{
	const struct schedule *schedule = schedule_if_any(task);

	return schedule && schedule->left.ts >= since ? schedule->left.stack : NULL;
}

const struct ktr_task *timeline_waker(const struct ktr_task *task, uint64_t *ts, uint32_t *cpu)
{
	const struct wakeup *wakeup = &task->thread->schedule->wakeup;

	*ts = wakeup->opening.ts;
	*cpu = wakeup->opening.cpu;
	return wakeup->waker;
}

static bool is_dead(const struct ktr_task *task)
{
	return task && (task->has_retired || timeline_exit_time(task) != UINT64_MAX);
}

static void list_the_living(struct model *model, struct ids *pids)
{
	size_t kept = 0;

	array_each (pid, pids)
		if (!is_dead(map_get(&model->stream->tasks.by_pid, *pid)))
			pids->items[kept++] = *pid;
	pids->count = kept;
	array_each (thread, &model->threads) {
		const struct ktr_task *task = (*thread)->task;

		if ((*thread)->schedule && !is_dead(task) && is_followed(model->timeline, task) &&
		    !ids_contain(pids, task->pid))
			arena_require(model->arena, array_add(pids, task->pid));
	}
}

void timeline_hand_over(struct model *model)
{
	if (!model->timeline || !model->timeline->is_filtered)
		return;
	array_each (buffer, &model->meta->buffers)
		if (buffer->coverage == COVERS_TASKS)
			list_the_living(model, &buffer->pids);
}
