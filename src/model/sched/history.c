/* Just before each event changes the model, notes what the model held until then. */
#include "model/calls/calls.h"
#include "model/labels.h"
#include "model/locks/locks.h"
#include "model/recorded.h"
#include "model/sched/history_state.h"
#include "model/stacks/stacks.h"
#include "model/syscalls.h"

/* Two ticks of the slowest kernel: by then a tick has told what was stolen. */
#define STEAL_TOLD_NS (20 * NS_PER_MS)
#define MANY_RIVALS 1024

struct trail *history_trail_at(struct history *history, struct map *trails, uint64_t key)
{
	struct trail *trail = map_get(trails, key);

	if (likely(trail))
		return trail;
	trail = arena_map_add(history->model->arena, trails, key, sizeof(*trail));
	trail->since = trail->confirmed = history->model->stream->start;
	return trail;
}

struct trail *history_trail_of(struct history *history, const struct ktr_task *task)
{
	return history_trail_at(history, history->tasks, (uintptr_t)task);
}

struct stretch *history_extend(struct history *history, struct trail *trail, struct activity is)
{
	struct stretch *last = past_last(&trail->past);
	uint64_t since = trail->since, now = history->model->now;

	if (now <= since)
		return NULL;
	trail->since = now;
	/* Between two sleeps a task runs, if only for no time: the first has its waker by then. */
	bool is_same_sleep = last && last->is.cause == CAUSE_BLOCKED && is.cause == CAUSE_BLOCKED &&
			     last->start >= trail->confirmed;

	if (!is_same_sleep &&
	    (!last || is.cause == CAUSE_BLOCKED || memcmp(&last->is, &is, sizeof(is)) != 0))
		return past_add(&trail->past, &history->budget, (struct stretch){since, now, is});
	last->end = now;
	last->is = is;
	return last;
}

bool history_is_stale(const struct model *model, const struct trail *trail)
{
	return !model_intact_since(model, trail->confirmed) &&
	       !(trail->is_running && model_cpu_intact_since(model, trail->cpu, trail->confirmed));
}

bool history_find_interrupt(const struct history *history, const struct ktr_task *task,
			    uint32_t cpu, struct activity *is)
{
	bool is_soft;
	const char *irq = history->options.has_irq_exits && task->thread
				  ? irqs_interrupting(history->model, task, cpu, &is_soft)
				  : NULL;

	if (irq) {
		is->cause = is_soft ? CAUSE_SOFTIRQ : CAUSE_IRQ;
		is->irq = irq;
	}
	return irq;
}

static bool is_in_hard_interrupt(const struct history *history, const struct ktr_task *task,
				 uint32_t cpu)
{
	struct activity is = {0};

	return history_find_interrupt(history, task, cpu, &is) && is.cause == CAUSE_IRQ;
}

static enum doubt doubt_about(const struct history *history, const struct ktr_task *task,
			      const struct trail *trail)
{
	enum phase phase = phase_of(task);

	if (!task->pid)
		return DOUBT_IDLE;
	if (!history->options.has_switches)
		return DOUBT_NO_SWITCHES;
	if (!timeline_follows(history->model, task))
		return DOUBT_HIDDEN;
	if (trail->is_running)
		return DOUBT_NONE;
	return phase == PHASE_DEAD     ? DOUBT_EXITED
	       : phase == PHASE_UNSEEN ? DOUBT_UNSEEN
				       : DOUBT_NONE;
}

static void describe_absence(const struct history *history, const struct ktr_task *task,
			     const struct trail *trail, struct activity *is)
{
	const struct schedule *schedule = task->thread->schedule;

	is->cause = schedule->phase == PHASE_ASLEEP ? CAUSE_BLOCKED : CAUSE_RUNQUEUE;
	is->cpu = queue_of(schedule);
	is->priority = schedule->priority;
	is->stack = schedule->left.is_open ? schedule->left.stack : NULL;
	is->sleep_state = schedule->sleep_state;
	if (history->keeps_cgroups && (!history->throttles_by_task || trail->has_left_queue))
		is->cgroup = cgroup_of_task(history->model, task);
}

struct activity history_activity_of(const struct history *history, const struct ktr_task *task,
				    const struct trail *trail)
{
	struct model *model = history->model;

	if (!task->thread)
		return doubtful(task->has_retired ? DOUBT_EXITED : DOUBT_UNSEEN);
	struct activity is = {CAUSE_RUNNING, .function = calls_innermost(task, !trail->is_running)};
	bool in_kernel;

	if (history_is_stale(model, trail))
		return doubtful(DOUBT_LOST);
	if (trail->is_running && history_find_interrupt(history, task, trail->cpu, &is))
		return is;
	is.doubt = doubt_about(history, task, trail);
	is.syscall = syscall_under_way(model, task);
	if (locks_awaited(model, task, !trail->is_running, &is.object, &is.object_kind, &in_kernel))
		is.awaited = in_kernel ? AWAITS_KERNEL_LOCK : AWAITS_USER_LOCK;
	if (is.doubt)
		is.cause = CAUSE_UNKNOWN;
	else if (!trail->is_running)
		describe_absence(history, task, trail, &is);
	history_add_notes(history, task, trail, &is);
	return is;
}

void history_settle_task(struct history *history, const struct ktr_task *task, struct trail *trail)
{
	if (history->model->now > trail->since)
		history_extend(history, trail, history_activity_of(history, task, trail));
}

static void on_any(void *context, const struct ktr_event *event)
{
	struct history *history = context;
	struct model *model = history->model;
	struct trail *cpu = history_trail_at(history, history->cpus, event->item.cpu);
	struct trail *trail = history_trail_of(history, event->task);

	if (!cpu->current || !model_cpu_intact_since(model, event->item.cpu, cpu->confirmed))
		cpu->current = event->task;
	history_settle_cpu(history, event->item.cpu, event)->confirmed = model->now;
	if (phase_of(event->task) == PHASE_UNSEEN && !trail->is_running) {
		trail->is_running = true;
		trail->cpu = event->item.cpu;
	}
	/* A task's last few events follow the switch that announces its leaving. */
	if (!trail->is_running && !history_is_stale(model, trail) && event->task->pid &&
	    timeline_follows(model, event->task))
		return;
	history_settle_task(history, event->task, trail);
	if (!is_in_hard_interrupt(history, event->task, event->item.cpu))
		trail->uninterrupted_until = model->now;
	trail->is_running = true;
	trail->cpu = event->item.cpu;
	trail->confirmed = model->now;
}

/* A sample is taken by an interrupt, and is of the moment before that. */
static void on_sample(void *context, const struct ktr_event *event)
{
	struct history *history = context;
	struct trail *trail = history_trail_of(history, event->task);
	const struct stretch *last = past_last(&trail->samples);
	uint64_t ts = is_in_hard_interrupt(history, event->task, event->item.cpu)
			      ? MAX(trail->uninterrupted_until, last ? last->end : 0)
			      : history->model->now;
	struct stack raw;

	past_add(&trail->samples, &history->budget,
		 (struct stretch){ts, ts, {.stack = stacks_read(event, &raw)}});
}

void history_note_io(const struct ktr_event *event, const struct ktr_task *submitter,
		     const char *device, const struct ktr_io *io)
{
	struct history *history = event->model->history;

	history_trail_of(history, submitter)->io =
		history_trail_at(history, history->cpus, event->item.cpu)->io = (struct completion){
			event->model->now, io->sector, io->bytes, device, io->direction};
}

void history_keep_from(struct model *model, uint64_t ts)
{
	model->history->budget.keep_from = ts;
}

bool history_is_kept(const struct model *model)
{
	return model->history && model->history->budget.keep_from <= model->now;
}

const struct past *history_of_task(struct model *model, const struct ktr_task *task)
{
	return &history_trail_of(model->history, task)->past;
}

/* The timeline has the rivals of a longer wait, but only until the task leaves the CPU again. */
static bool is_crowded(const struct past *cpu, const struct stretch *wait)
{
	uint32_t first = past_find(cpu, wait->start);

	return cpu->count - first > MANY_RIVALS || (!first && cpu->first);
}

uint64_t history_final_until(struct model *model, const struct ktr_task *task)
{
	struct history *history = model->history;
	const struct trail *trail = history_trail_of(history, task);
	const struct stretch *last = past_last(&trail->past);

	/* A sample may be on its way, a sleep may lack its waker, and a rival its stack. */
	if (!last || (trail->is_running && is_in_hard_interrupt(history, task, trail->cpu)))
		return 0;
	const struct trail *cpu = last->is.cause == CAUSE_RUNQUEUE
					  ? history_trail_at(history, history->cpus, last->is.cpu)
					  : NULL;

	if (cpu && is_crowded(&cpu->past, last))
		return last->end;
	uint64_t until =
		last->is.cause == CAUSE_BLOCKED || (cpu && cpu->held_by) ? last->start : last->end;

	return history->has_steal ? MIN(until, model->now - MIN(STEAL_TOLD_NS, model->now)) : until;
}

void history_update_task(struct model *model, const struct ktr_task *task)
{
	history_settle_task(model->history, task, history_trail_of(model->history, task));
}

const struct past *history_of_samples(struct model *model, const struct ktr_task *task)
{
	return &history_trail_of(model->history, task)->samples;
}

static void forget_task(struct history *history, const struct ktr_task *task)
{
	struct trail *trail = map_remove(history->tasks, (uintptr_t)task);

	if (!trail)
		return;
	past_free(&trail->past, &history->budget);
	past_free(&trail->samples, &history->budget);
	arena_delete(history->model->arena, trail);
}

/* A dead task is of use only as the waker in a span that was under way while it lived. */
static void forget_the_retired(struct history *history)
{
	size_t first = history->first_retired;

	for (; first < history->retired.count; first++) {
		const struct ktr_task *task = history->retired.items[first];

		if (task->thread)
			continue;
		if (history_trail_of(history, task)->since >= history->budget.keep_from)
			break;
		forget_task(history, task);
	}
	history->first_retired = first;
	if (first == history->retired.count)
		history->first_retired = history->retired.count = 0;
}

/* The other parts are about to close what is still open. */
static void retire(void *context, struct ktr_task *task)
{
	struct history *history = context;

	history_update_task(history->model, task);
	if (history->model->has_ended)
		return;
	forget_the_retired(history);
	*arena_push(history->model->arena, &history->retired) = task;
}

void history_start(struct model *model, struct history_options options)
{
	struct history *history = model->history = arena_new(model->arena, struct history);

	*history = (struct history){model,
				    options,
				    {model->arena, UINT64_MAX, options.reach_ns},
				    arena_map(model->arena),
				    arena_map(model->arena)};
	/* Stacks and samples are written apart from the events, and show no one's state. */
	array_each (format, &model->meta->catalog.formats)
		if (strcmp((*format)->system, "ktr") != 0 && frames_origin(*format) == STACK_NONE)
			model_listen(model, *format, on_any, history);
	if (samples_are_time(model))
		model_listen(model, model_format(model, "ktr:sample"), on_sample, history);
	model_at_retirement(model, retire, history);
	stacks_start(model);
	for (enum span_kind kind = 0; kind < SPAN_MARK; kind++)
		spans_start(model, kind);
	timeline_keep_waker_stacks(model);
	history_start_cpus(history);
	history_start_threads(history);
	throttles_start(history);
	*arena_push(model->arena, &model->timeline->watchers) =
		(struct watcher){history_on_change, history};
	model->timeline->has_irq_exits = options.has_irq_exits;
}
