/* What the timeline's changes add to the history of a task, just before they are made. */
#include "model/sched/history_state.h"
#include "model/sched/senders.h"

/* An interrupt wakes those who wait for a request at once. */
#define WAKEUP_AFTER_IO_NS NS_PER_MS

/* A switch that cannot follow from the state before it means that others are missing. */
static struct activity contradicted(const struct history *history)
{
	return doubtful(history->options.sees_all_tasks || model_has_pid_filter(history->model)
				? DOUBT_MISSING
				: DOUBT_HIDDEN);
}

/* A task that was woken before it left the CPU has not slept. */
static struct activity absence_of(const struct history *history, const struct ktr_task *task,
				  const struct trail *trail)
{
	struct activity is = history_activity_of(history, task, trail);

	if (is.cause == CAUSE_BLOCKED && is_woken_early(task->thread->schedule))
		is.cause = CAUSE_RUNQUEUE;
	return is;
}

/* The waker's stack comes after the wakeup, and so may the sleeper's own. */
static void add_late_stacks(const struct ktr_task *task, struct trail *trail)
{
	struct stretch *last = past_last(&trail->past);
	const struct schedule *schedule = task->thread->schedule;

	if (!last || last->is.cause != CAUSE_BLOCKED)
		return;
	if (last->start == schedule->left.ts)
		last->is.stack = schedule->left.stack;
	if (last->is.other && last->end == schedule->wakeup.opening.ts)
		last->woken.stack = waker_stack_of(task);
}

static void arrive(struct history *history, const struct ktr_task *task, struct trail *trail,
		   uint32_t cpu)
{
	struct activity is = absence_of(history, task, trail);

	add_late_stacks(task, trail);
	if (is.cgroup && !is_real_time(is.priority))
		throttles_note_turn(history->throttles, is.cgroup, cpu);
	if (trail->is_running && is.cause != CAUSE_UNKNOWN)
		is = contradicted(history);
	history_extend(history, trail, is);
	trail->dirtied = NULL;
	trail->has_left_queue = false;
}

/* Its own request, or else the one that the waking interrupt has just completed. */
static const struct completion *request_of(struct history *history, const struct trail *trail,
					   const struct stretch *sleep, uint32_t waking_cpu)
{
	const struct trail *cpu = history_trail_at(history, history->cpus, waking_cpu);
	const struct stretch *handler = past_last(&cpu->past);
	bool is_deep = sleep->is.sleep_state && *sleep->is.sleep_state == 'D';
	bool follows = sleep->is.irq && cpu->io.device && handler && cpu->io.ts >= handler->start &&
		       history->model->now - cpu->io.ts <= WAKEUP_AFTER_IO_NS;

	if (trail->io.device && trail->io.ts >= sleep->start &&
	    (is_deep || (follows && trail->io.ts == cpu->io.ts)))
		return &trail->io;
	return is_deep && follows ? &cpu->io : NULL;
}

/*
 * A thread that serves interrupts only passes a wakeup on. What came before it was woken itself is
 * that interrupt's doing.
 */
static void name_relay(const struct ktr_event *event, struct stretch *sleep)
{
	const struct schedule *relay = schedule_if_any(event->task);

	if (!relay || context_of(event) & ~FLAG_SOFTIRQ || !serves_interrupts(event->task))
		return;
	bool is_senders = sleep->is.other && sleep->is.other != event->task;

	/* Within a handler, it may also be letting go of a lock. */
	if (!is_senders && (!relay->wakeup.irq || sleep->is.awaited))
		return;
	sleep->woken.relay = event->task;
	sleep->woken.relay_woken_at = relay->wakeup.opening.ts;
	if (is_senders)
		return;
	sleep->is.irq = sleep->is.irq ?: relay->wakeup.irq;
	sleep->is.other = NULL;
}

static void name_packet(const struct ktr_event *event, const struct packet *packet,
			struct stretch *sleep)
{
	const struct schedule *host = schedule_if_any(event->task);
	struct awakening *woken = &sleep->woken;

	woken->retransmits = packet_retransmits(event->model, packet, sleep->start);
	woken->sent_at = packet->sent_at;
	woken->is_kernels_packet = packet->is_local && !sleep->is.other;
	if (!packet->is_local) {
		woken->device = packet->device;
		woken->peer = packet_peer(event->model, packet);
	}
	/* On PREEMPT_RT a softirq loses the CPU along with the task that it runs on. */
	if (event->task->pid && host && host->since > packet->softirq_began) {
		woken->relay = event->task;
		woken->relay_woken_at = packet->softirq_began;
	}
}

static void name_waker(struct history *history, const struct ktr_event *event,
		       const struct ktr_task *task, struct stretch *sleep,
		       const struct wakeup *wakeup)
{
	const struct trail *trail = history_trail_of(history, task);
	const struct packet *packet = packet_that_wakes(event, task);
	/* Where a softirq can hold a lock that others sleep on, it is a part of its task. */
	bool is_unlock =
		sleep->is.awaited == AWAITS_KERNEL_LOCK && context_of(event) == FLAG_SOFTIRQ;
	const struct ktr_task *waker = is_unlock ? event->task : wakeup->waker;

	/* An idle task wakes nobody but in an interrupt. */
	sleep->is.other = waker && waker->pid ? waker : NULL;
	sleep->is.irq = sleep->is.other ? NULL : wakeup->irq ?: "interrupt";
	sleep->woken = (struct awakening){.cpu = event->item.cpu};
	const struct completion *io = request_of(history, trail, sleep, event->item.cpu);

	if (packet)
		name_packet(event, packet, sleep);
	name_relay(event, sleep);
	if (!io || sleep->is.awaited)
		return;
	sleep->is.awaited = AWAITS_DISK;
	sleep->is.object = io->device;
	sleep->is.object_kind = io->direction;
	sleep->sector = io->sector;
	sleep->bytes = io->bytes;
}

static void wake(struct history *history, const struct ktr_event *event,
		 const struct ktr_task *task, bool is_birth, const struct wakeup *wakeup)
{
	struct trail *trail = history_trail_of(history, task);

	if (trail->is_running || (phase_of(task) != PHASE_ASLEEP && phase_of(task) != PHASE_UNSEEN))
		return;
	struct activity is = history_activity_of(history, task, trail);

	if (is_birth || is.doubt == DOUBT_UNSEEN)
		is = (struct activity){CAUSE_BLOCKED, .priority = KTR_NO_PRIORITY,
				       .awaited = is_birth ? AWAITS_BIRTH : 0};
	struct stretch *sleep = history_extend(history, trail, is);

	if (sleep && is.cause == CAUSE_BLOCKED)
		name_waker(history, event, task, sleep, wakeup);
	trail->confirmed = history->model->now;
}

void history_on_change(void *context, const struct ktr_event *event, const struct ktr_task *task,
		       enum change change, const struct wakeup *wakeup)
{
	struct history *history = context;
	struct trail *trail = history_trail_of(history, task);

	if (change == CHANGE_LEAVES || change == CHANGE_ARRIVES) {
		if (change == CHANGE_LEAVES) {
			history_extend(history, trail, contradicted(history));
		} else {
			arrive(history, task, trail, event->item.cpu);
			history_trail_at(history, history->cpus, event->item.cpu)->current = task;
		}
		trail->is_running = change == CHANGE_ARRIVES;
		trail->cpu = event->item.cpu;
		trail->confirmed = history->model->now;
	} else if (change == CHANGE_BORN || change == CHANGE_WOKEN) {
		wake(history, event, task, change == CHANGE_BORN, wakeup);
	} else if (change == CHANGE_MOVES && !trail->is_running) {
		add_late_stacks(task, trail);
		history_extend(history, trail, absence_of(history, task, trail));
	} else if (change == CHANGE_WOKEN_AGAIN && !trail->is_running) {
		history_extend(history, trail,
			       history_is_stale(history->model, trail) ? doubtful(DOUBT_LOST)
								       : contradicted(history));
		trail->confirmed = history->model->now;
	}
}
