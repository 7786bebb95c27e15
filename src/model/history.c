/* Just before each event changes the model, notes what the model held until then. */
#include "model/calls.h"
#include "model/history_state.h"
#include "model/locks.h"
#include "model/syscalls.h"
#include "model/weights.h"

struct track *history_track_at(struct history *history, struct map *tracks, uint64_t key)
{
	struct track *track = map_get(tracks, key);

	if (likely(track))
		return track;
	track = arena_map_add(history->model->arena, tracks, key, sizeof(*track));
	track->since = track->confirmed = history->model->stream->start;
	return track;
}

struct track *history_track_of(struct history *history, const struct ktr_task *task)
{
	return history_track_at(history, history->tasks, (uintptr_t)task);
}

struct stretch *history_extend(struct history *history, struct track *track, struct activity is)
{
	struct stretch *last = past_last(&track->past);
	uint64_t since = track->since, now = history->model->now;

	if (now <= since)
		return NULL;
	track->since = now;
	/* Between two sleeps a task runs, if only for no time: the first has its waker by then. */
	bool is_same_sleep = last && last->is.cause == CAUSE_BLOCKED && is.cause == CAUSE_BLOCKED &&
			     last->start >= track->confirmed;

	if (!is_same_sleep &&
	    (!last || is.cause == CAUSE_BLOCKED || memcmp(&last->is, &is, sizeof(is)) != 0))
		return past_add(&track->past, &history->budget, (struct stretch){since, now, is});
	last->end = now;
	last->is = is;
	return last;
}

bool history_is_stale(const struct model *model, const struct track *track)
{
	return !model_intact_since(model, track->confirmed) &&
	       !(track->is_running && model_cpu_intact_since(model, track->cpu, track->confirmed));
}

bool history_find_interrupt(const struct history *history, const struct ktr_task *task,
			    uint32_t cpu, struct activity *is)
{
	bool is_soft;
	const char *irq = history->options.has_irq_exits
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
			      const struct track *track)
{
	enum phase phase = phase_of(task);

	if (!task->task->pid)
		return DOUBT_IDLE;
	if (!history->options.has_switches)
		return DOUBT_NO_SWITCHES;
	if (!timeline_follows(history->model, task))
		return DOUBT_HIDDEN;
	if (track->is_running)
		return DOUBT_NONE;
	return phase == PHASE_DEAD     ? DOUBT_EXITED
	       : phase == PHASE_UNSEEN ? DOUBT_UNSEEN
				       : DOUBT_NONE;
}

struct activity history_activity_of(const struct history *history, const struct ktr_task *task,
				    const struct track *track)
{
	struct model *model = history->model;
	struct activity is = {CAUSE_RUNNING, .function = calls_innermost(task, !track->is_running)};
	bool in_kernel;

	if (history_is_stale(model, track))
		return doubtful(DOUBT_LOST);
	if (track->is_running && history_find_interrupt(history, task, track->cpu, &is))
		return is;
	is.doubt = doubt_about(history, task, track);
	is.syscall = syscall_under_way(model, task);
	if (locks_awaited(model, task, !track->is_running, &is.object, &is.object_kind, &in_kernel))
		is.awaited = in_kernel ? AWAITS_KERNEL_LOCK : AWAITS_USER_LOCK;
	if (is.doubt)
		is.cause = CAUSE_UNKNOWN;
	if (is.doubt || track->is_running)
		return is;
	const struct schedule *schedule = task->schedule;

	is.cause = schedule->phase == PHASE_ASLEEP ? CAUSE_BLOCKED : CAUSE_RUNQUEUE;
	is.cpu = track->cpu;
	is.priority = schedule->priority;
	is.stack = schedule->left.is_open ? schedule->left.stack : NULL;
	is.sleep_state = schedule->sleep_state;
	return is;
}

void history_settle_task(struct history *history, const struct ktr_task *task, struct track *track)
{
	if (history->model->now > track->since)
		history_extend(history, track, history_activity_of(history, task, track));
}

static struct track *settle_cpu(struct history *history, uint32_t cpu)
{
	struct track *track = history_track_at(history, history->cpus, cpu);
	struct activity is = {CAUSE_RUNNING, .other = track->current};

	if (!history->options.sees_all_tasks)
		is = doubtful(DOUBT_HIDDEN);
	else if (!model_cpu_intact_since(history->model, cpu, track->confirmed))
		is = doubtful(DOUBT_LOST);
	else if (!track->current)
		is = doubtful(DOUBT_UNSEEN);
	else if (!history_find_interrupt(history, track->current, cpu, &is))
		is.priority = timeline_priority(track->current);
	history_extend(history, track, is);
	return track;
}

static void on_any(void *context, const struct ktr_event *event)
{
	struct history *history = context;
	struct model *model = history->model;
	struct track *cpu = history_track_at(history, history->cpus, event->item.cpu);
	struct track *track = history_track_of(history, event->task);

	if (!cpu->current || !model_cpu_intact_since(model, event->item.cpu, cpu->confirmed))
		cpu->current = event->task;
	settle_cpu(history, event->item.cpu)->confirmed = model->now;
	if (phase_of(event->task) == PHASE_UNSEEN && !track->is_running) {
		track->is_running = true;
		track->cpu = event->item.cpu;
	}
	/* A task's last few events follow the switch that announces its leaving. */
	if (!track->is_running && !history_is_stale(model, track) && event->task->task->pid &&
	    timeline_follows(model, event->task))
		return;
	history_settle_task(history, event->task, track);
	if (!is_in_hard_interrupt(history, event->task, event->item.cpu))
		track->uninterrupted_until = model->now;
	track->is_running = true;
	track->cpu = event->item.cpu;
	track->confirmed = model->now;
}

/* A sample is taken by an interrupt, and is of the moment before that. */
static void on_sample(void *context, const struct ktr_event *event)
{
	struct history *history = context;
	struct track *track = history_track_of(history, event->task);
	const struct stretch *last = past_last(&track->samples);
	uint64_t ts = is_in_hard_interrupt(history, event->task, event->item.cpu)
			      ? MAX(track->uninterrupted_until, last ? last->end : 0)
			      : history->model->now;
	struct stack raw;

	past_add(&track->samples, &history->budget,
		 (struct stretch){ts, ts, {.stack = stacks_read(event, &raw)}});
}

void history_note_io(const struct ktr_event *event, const struct ktr_task *submitter,
		     const char *device, const struct ktr_io *io)
{
	struct history *history = event->model->history;

	history_track_of(history, submitter)->io =
		history_track_at(history, history->cpus, event->item.cpu)->io = (struct completion){
			event->model->now, io->sector, io->bytes, device, io->direction};
}

void history_keep_from(struct model *model, uint64_t ts)
{
	model->history->budget.keep_from = ts;
}

const struct past *history_of_task(struct model *model, const struct ktr_task *task)
{
	return &history_track_of(model->history, task)->past;
}

uint64_t history_final_until(struct model *model, const struct ktr_task *task)
{
	const struct track *track = history_track_of(model->history, task);
	const struct stretch *last = past_last(&track->past);

	/* A sample may be on its way, and a sleep may lack its waker or its stack. */
	if (!last || (track->is_running && is_in_hard_interrupt(model->history, task, track->cpu)))
		return 0;
	return last->is.cause == CAUSE_BLOCKED ? last->start : last->end;
}

void history_update_task(struct model *model, const struct ktr_task *task)
{
	history_settle_task(model->history, task, history_track_of(model->history, task));
}

const struct past *history_of_cpu(struct model *model, uint32_t cpu)
{
	return &settle_cpu(model->history, cpu)->past;
}

const struct past *history_of_samples(struct model *model, const struct ktr_task *task)
{
	return &history_track_of(model->history, task)->samples;
}

/* The other parts are about to close what is still open. */
static void finish(void *context)
{
	struct history *history = context;

	array_each (task, &history->model->tasks)
		if (*task)
			history_update_task(history->model, *task);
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
	history_follow_scheduler(history);
	if (samples_are_time(model))
		model_listen(model, model_format(model, "ktr:sample"), on_sample, history);
	model_at_end(model, finish, history);
	stacks_start(model);
	for (enum span_kind kind = 0; kind < SPAN_MARK; kind++)
		spans_start(model, kind);
}
