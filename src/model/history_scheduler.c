/* What switches, wakeups and migrations add to the history of the second task that they name. */
#include "model/history_state.h"

/* An interrupt wakes those who wait for a request at once. */
#define WAKEUP_AFTER_IO_NS NS_PER_MS

/* One kind of event that concerns a second task. */
struct mention {
	struct history *history;
	const struct field *pid, *cpu;
	bool is_birth, is_late;
};

static struct ktr_task *mentioned(const struct mention *mention, const struct ktr_event *event)
{
	return model_task(event->model, number_in(event, mention->pid), event->item.cpu);
}

/* A switch that cannot follow from the state before it means that others are missing. */
static struct activity contradicted(const struct history *history)
{
	return doubtful(history->options.sees_all_tasks || model_has_pid_filter(history->model)
				? DOUBT_MISSING
				: DOUBT_HIDDEN);
}

static void arrive(struct history *history, const struct ktr_task *task, uint32_t cpu)
{
	struct track *track = history_track_of(history, task);
	struct stretch *last = past_last(&track->past);
	const struct schedule *schedule = task->schedule;

	/* Its stack may have come only after the wakeup. */
	if (last && last->is.cause == CAUSE_BLOCKED && schedule && last->start == schedule->left.ts)
		last->is.stack = schedule->left.stack;
	if (!history->knows_migrations && phase_of(task) != PHASE_PREEMPTED)
		track->cpu = cpu;
	struct activity is = history_activity_of(history, task, track);

	if (track->is_running && is.cause != CAUSE_UNKNOWN)
		is = contradicted(history);
	/* The wakeup overtook the switch that it undid. */
	if (is.cause == CAUSE_BLOCKED && schedule && schedule->wakeup.opening.is_open)
		is.cause = CAUSE_RUNQUEUE;
	history_extend(history, track, is);
	track->is_running = true;
	track->cpu = cpu;
	track->confirmed = history->model->now;
}

static void on_switch(void *context, const struct ktr_event *event)
{
	const struct mention *mention = context;
	struct history *history = mention->history;
	struct track *left = history_track_of(history, event->task);
	const struct ktr_task *next = mentioned(mention, event);

	history_extend(history, left, contradicted(history));
	left->is_running = false;
	left->cpu = event->item.cpu;
	left->confirmed = history->model->now;
	arrive(history, next, event->item.cpu);
	history_track_at(history, history->cpus, event->item.cpu)->current = next;
}

/* Its own request, or else the one that the waking interrupt has just completed. */
static const struct completion *request_of(struct history *history, const struct track *track,
					   const struct stretch *sleep, uint32_t waking_cpu)
{
	const struct track *cpu = history_track_at(history, history->cpus, waking_cpu);
	const struct stretch *handler = past_last(&cpu->past);
	bool is_deep = sleep->is.sleep_state && *sleep->is.sleep_state == 'D';
	bool follows = sleep->is.irq && cpu->io.device && handler && cpu->io.ts >= handler->start &&
		       history->model->now - cpu->io.ts <= WAKEUP_AFTER_IO_NS;

	if (track->io.device && track->io.ts >= sleep->start &&
	    (is_deep || (follows && track->io.ts == cpu->io.ts)))
		return &track->io;
	return is_deep && follows ? &cpu->io : NULL;
}

static void name_waker(struct history *history, const struct ktr_event *event,
		       const struct track *track, struct stretch *sleep)
{
	struct activity waker = {0};

	if (history_find_interrupt(history, event->task, event->item.cpu, &waker) &&
	    !context_of(event))
		sleep->is.irq = waker.irq;
	else if (context_of(event) || !event->task->task->pid)
		sleep->is.irq = context_of(event) ? irqs_name_context(event) : "interrupt";
	else
		sleep->is.other = event->task;
	const struct completion *io = request_of(history, track, sleep, event->item.cpu);

	if (!io || sleep->is.awaited)
		return;
	sleep->is.awaited = AWAITS_DISK;
	sleep->is.object = io->device;
	sleep->is.object_kind = io->direction;
	sleep->sector = io->sector;
	sleep->bytes = io->bytes;
}

static void on_waking(void *context, const struct ktr_event *event)
{
	const struct mention *mention = context;
	struct history *history = mention->history;
	const struct ktr_task *task = mentioned(mention, event);
	struct track *track = history_track_of(history, task);
	enum phase phase = phase_of(task);

	if (phase == PHASE_WOKEN && !track->is_running && !mention->is_late) {
		history_extend(history, track,
			       history_is_stale(history->model, track) ? doubtful(DOUBT_LOST)
								       : contradicted(history));
		track->confirmed = history->model->now;
	}
	if (track->is_running || (phase != PHASE_ASLEEP && phase != PHASE_UNSEEN) ||
	    (mention->is_late && history->model->timeline->saw_waking))
		return;
	struct activity is = history_activity_of(history, task, track);

	if (mention->is_birth || is.doubt == DOUBT_UNSEEN)
		is = (struct activity){CAUSE_BLOCKED, .priority = KTR_NO_PRIORITY,
				       .awaited = mention->is_birth ? AWAITS_BIRTH : 0};
	struct stretch *sleep = history_extend(history, track, is);

	if (sleep && is.cause == CAUSE_BLOCKED)
		name_waker(history, event, track, sleep);
	if (phase == PHASE_UNSEEN)
		track->cpu = mention->cpu ? number_in(event, mention->cpu) : event->item.cpu;
	track->confirmed = history->model->now;
}

static void on_migration(void *context, const struct ktr_event *event)
{
	const struct mention *mention = context;
	const struct ktr_task *task = mentioned(mention, event);
	struct track *track = history_track_of(mention->history, task);

	mention->history->knows_migrations = true;
	if (track->is_running)
		return;
	if (phase_of(task) == PHASE_WOKEN || phase_of(task) == PHASE_PREEMPTED)
		history_settle_task(mention->history, task, track);
	track->cpu = number_in(event, mention->cpu);
}

static void listen_for(struct history *history, const char *name, event_handler *handle,
		       const char *pid, const char *cpu)
{
	const struct format *format = model_format(history->model, name);
	struct mention *mention = arena_new(history->model->arena, struct mention);

	*mention = (struct mention){history, format_field(format, pid), format_field(format, cpu),
				    ends_with(name, "_new"), ends_with(name, "wakeup")};
	model_listen(history->model, format, handle, mention);
}

void history_follow_scheduler(struct history *history)
{
	listen_for(history, "sched:sched_switch", on_switch, "next_pid", "");
	listen_for(history, "sched:sched_waking", on_waking, "pid", "target_cpu");
	listen_for(history, "sched:sched_wakeup", on_waking, "pid", "target_cpu");
	listen_for(history, "sched:sched_wakeup_new", on_waking, "pid", "target_cpu");
	listen_for(history, "sched:sched_migrate_task", on_migration, "pid", "dest_cpu");
}
