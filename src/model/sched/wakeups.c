/* Follows threads from a wakeup to their turn, through the run queues that they are moved to. */
#include "model/sched/senders.h"
#include "model/sched/timeline_output.h"

struct waking {
	struct timeline *timeline;
	const struct field *pid, *cpu;
	bool is_birth, is_late; /* sched_wakeup follows the sched_waking of the same wakeup */
};

/* Whether a task that is being woken has gone to sleep by a switch that the trace lacks. */
static bool has_slept_unseen(const struct model *model, const struct schedule *schedule,
			     const struct waking *waking)
{
	if (schedule->phase == PHASE_WOKEN && !waking->is_late)
		return true;
	if (likely(model_intact_since(model, schedule->since)))
		return false;
	/* The pid of a dead one has gone to a task whose birth was lost. */
	return is_runnable(schedule->phase) || schedule->phase == PHASE_DEAD ||
	       (schedule->phase == PHASE_RUNNING &&
		!model_cpu_intact_since(model, schedule->cpu, schedule->since));
}

static void start_anew(struct timeline *timeline, struct ktr_task *task, struct schedule *schedule)
{
	emit_open_phase(timeline, task, false);
	/* An absence is counted once: as with a new task, there is then no sleep to report. */
	schedule->is_newborn = schedule->phase != PHASE_RUNNING;
	schedule->phase = PHASE_UNSEEN;
	schedule->left.is_open = false;
}

/*
 * sched_waking names the CPU that the task last ran on. If that one lost nothing, the task has not
 * run since it was seen to leave it, whatever the others lost.
 */
static bool shows_whole_sleep(const struct waking *waking, const struct ktr_event *event,
			      const struct schedule *schedule)
{
	const struct model *model = event->model;

	return schedule->phase == PHASE_ASLEEP && !waking->is_late && waking->cpu &&
	       number_in(event, waking->cpu) == schedule->cpu &&
	       model_cpu_intact_since(model, schedule->cpu, schedule->since) &&
	       model_cpu_intact_since(model, event->item.cpu, schedule->since);
}

static void end_sleep(const struct waking *waking, const struct ktr_event *event,
		      struct schedule *schedule)
{
	const struct model *model = event->model;
	bool was_seen = schedule->phase == PHASE_ASLEEP;

	schedule->is_sleep_known =
		likely(model_intact_since(model,
					  was_seen ? schedule->since : model->stream->start)) ||
		shows_whole_sleep(waking, event, schedule);
	if (unlikely(!schedule->is_sleep_known))
		schedule->unseen_until = model->now;
	schedule->clock.sleeping_ns += was_seen ? model->now - schedule->since : 0;
	schedule->phase = PHASE_WOKEN;
	schedule->since = model->now;
	join_queue(schedule, NO_CPU, model->now);
}

static inline void name_waker(const struct timeline *timeline, const struct ktr_event *event,
			      const struct ktr_task *woken, struct wakeup *wakeup)
{
	if (context_of(event) || timeline->has_irq_exits || *woken->comm == 'k') {
		name_any_waker(timeline, event, woken, wakeup);
		return;
	}
	wakeup->irq = NULL;
	wakeup->waker = event->task;
}

static void tell_of_wakeup(const struct waking *waking, const struct ktr_event *event,
			   const struct ktr_task *task)
{
	bool is_again = task->thread->schedule->phase == PHASE_WOKEN && !waking->is_late;
	struct wakeup wakeup = {.opening.cpu = waking->cpu ? number_in(event, waking->cpu)
							   : event->item.cpu};

	name_waker(waking->timeline, event, task, &wakeup);
	tell(waking->timeline, event, task,
	     is_again           ? CHANGE_WOKEN_AGAIN
	     : waking->is_birth ? CHANGE_BORN
				: CHANGE_WOKEN,
	     &wakeup);
}

static void on_waking(void *context, const struct ktr_event *event)
{
	const struct waking *waking = context;
	struct timeline *timeline = waking->timeline;
	struct model *model = timeline->model;

	if (waking->is_late && timeline->saw_waking)
		return;
	struct ktr_task *task = task_in(event, waking->pid);
	struct schedule *schedule = schedule_of(timeline, task);

	if (unlikely(timeline->watchers.count))
		tell_of_wakeup(waking, event, task);
	if (unlikely(waking->is_birth)) {
		/* The trace lacks the whole life of the last one with this pid. */
		if (schedule->phase == PHASE_WOKEN)
			emit_open_phase(timeline, task, false);
		schedule->is_followed |= is_followed(timeline, event->task);
		schedule->is_newborn = true;
		schedule->phase = PHASE_UNSEEN;
		schedule->left.is_open = false;
	} else if (unlikely(!timeline->saw_waking) && !waking->is_late) {
		timeline->saw_waking = true;
		model_lose_interest(model, model_format(model, "sched:sched_wakeup"));
	}
	if (unlikely(!task->pid))
		return;
	if (unlikely(has_slept_unseen(model, schedule, waking)))
		start_anew(timeline, task, schedule);
	if (is_runnable(schedule->phase) || schedule->phase == PHASE_DEAD ||
	    !(likely(schedule->is_followed) || is_followed(timeline, task)))
		return;
	span_open(&schedule->wakeup.opening, event);
	name_waker(timeline, event, task, &schedule->wakeup);
	if (unlikely(timeline->keeps_waker_stacks) && schedule->wakeup.waker == event->task)
		await_waker_stack(event, task);
	if (schedule->phase != PHASE_RUNNING)
		end_sleep(waking, event, schedule);
}

static void on_migration(void *context, const struct ktr_event *event)
{
	struct timeline *timeline = context;
	struct model *model = timeline->model;
	const struct ktr_task *task = task_in(event, timeline->moved_pid);
	struct schedule *schedule = schedule_of(timeline, task);

	if (!is_runnable(schedule->phase) && !is_woken_early(schedule))
		return;
	if (timeline->moved_from)
		schedule->queue = number_in(event, timeline->moved_from);
	tell(timeline, event, task, CHANGE_MOVES, NULL);
	*arena_push(model->arena, &schedule->legs) =
		(struct leg){queue_of(schedule), schedule->queued_at, model->now};
	schedule->queue = timeline->moved_to ? number_in(event, timeline->moved_to) : NO_CPU;
	schedule->queued_at = model->now;
}

static void listen_for_wakeups(struct timeline *timeline, const char *name, struct waking waking)
{
	const struct format *format = model_format(timeline->model, name);
	struct waking *kept = arena_new(timeline->model->arena, struct waking);

	*kept = waking;
	kept->timeline = timeline;
	kept->pid = format_field(format, "pid");
	kept->cpu = format_field(format, "target_cpu");
	model_listen(timeline->model, format, on_waking, kept);
}

void wakeups_start(struct timeline *timeline)
{
	struct model *model = timeline->model;
	const struct format *migration = model_format(model, "sched:sched_migrate_task");

	timeline->moved_pid = format_field(migration, "pid");
	timeline->moved_from = format_field(migration, "orig_cpu");
	timeline->moved_to = format_field(migration, "dest_cpu");
	listen_for_wakeups(timeline, "sched:sched_waking", (struct waking){0});
	listen_for_wakeups(timeline, "sched:sched_wakeup", (struct waking){.is_late = true});
	listen_for_wakeups(timeline, "sched:sched_wakeup_new", (struct waking){.is_birth = true});
	model_listen(model, migration, on_migration, timeline);
	senders_start(model);
}
