/* Just before each event changes the model, notes what the model held until then. */
#include "model/history.h"

#include "model/calls.h"
#include "model/locks.h"
#include "model/syscalls.h"
#include "model/timeline_state.h"
#include "model/weights.h"

/* An interrupt wakes those who wait for a request at once. */
#define WAKEUP_AFTER_IO_NS NS_PER_MS

struct completion {
	uint64_t ts, sector, bytes;
	const char *device, *direction;
};

/* Of a task, or of a CPU. */
struct track {
	struct past past, samples;
	uint64_t since;     /* where its past ends */
	uint64_t confirmed; /* when an event last showed its state */
	bool is_running;    /* after a loss, its own events know better than the timeline */
	uint64_t uninterrupted_until; /* its latest event outside a hard interrupt */
	uint32_t cpu;
	const struct ktr_task *current; /* of a CPU */
	struct completion io;           /* the latest */
};

struct history {
	struct model *model;
	struct history_options options;
	struct past_budget budget;
	struct map *tasks, *cpus;
	bool knows_migrations;
};

/* One kind of event that concerns a second task. */
struct mention {
	struct history *history;
	const struct field *pid, *cpu;
	bool is_birth, is_late;
};

static struct track *track_at(struct history *history, struct map *tracks, uint64_t key)
{
	struct track *track = map_get(tracks, key);

	if (likely(track))
		return track;
	track = arena_map_add(history->model->arena, tracks, key, sizeof(*track));
	track->since = track->confirmed = history->model->stream->start;
	return track;
}

static struct track *track_of(struct history *history, const struct ktr_task *task)
{
	return track_at(history, history->tasks, (uintptr_t)task);
}

static enum phase phase_of(const struct ktr_task *task)
{
	return task->schedule ? task->schedule->phase : PHASE_UNSEEN;
}

static struct activity doubtful(enum doubt doubt)
{
	return (struct activity){CAUSE_UNKNOWN, doubt};
}

/* Returns the stretch that now ends the past, or NULL if there is none. */
static struct stretch *extend(struct history *history, struct track *track, struct activity is)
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

static bool is_stale(const struct model *model, const struct track *track)
{
	return !model_intact_since(model, track->confirmed) &&
	       !(track->is_running && model_cpu_intact_since(model, track->cpu, track->confirmed));
}

static bool find_interrupt(const struct history *history, const struct ktr_task *task, uint32_t cpu,
			   struct activity *is)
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

	return find_interrupt(history, task, cpu, &is) && is.cause == CAUSE_IRQ;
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

static struct activity activity_of(const struct history *history, const struct ktr_task *task,
				   const struct track *track)
{
	struct model *model = history->model;
	struct activity is = {CAUSE_RUNNING, .function = calls_innermost(task, !track->is_running)};
	bool in_kernel;

	if (is_stale(model, track))
		return doubtful(DOUBT_LOST);
	if (track->is_running && find_interrupt(history, task, track->cpu, &is))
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

static void settle_task(struct history *history, const struct ktr_task *task, struct track *track)
{
	if (history->model->now > track->since)
		extend(history, track, activity_of(history, task, track));
}

static struct track *settle_cpu(struct history *history, uint32_t cpu)
{
	struct track *track = track_at(history, history->cpus, cpu);
	struct activity is = {CAUSE_RUNNING, .other = track->current};

	if (!history->options.sees_all_tasks)
		is = doubtful(DOUBT_HIDDEN);
	else if (!model_cpu_intact_since(history->model, cpu, track->confirmed))
		is = doubtful(DOUBT_LOST);
	else if (!track->current)
		is = doubtful(DOUBT_UNSEEN);
	else if (!find_interrupt(history, track->current, cpu, &is))
		is.priority = timeline_priority(track->current);
	extend(history, track, is);
	return track;
}

static void on_any(void *context, const struct ktr_event *event)
{
	struct history *history = context;
	struct model *model = history->model;
	struct track *cpu = track_at(history, history->cpus, event->item.cpu);
	struct track *track = track_of(history, event->task);

	if (!cpu->current || !model_cpu_intact_since(model, event->item.cpu, cpu->confirmed))
		cpu->current = event->task;
	settle_cpu(history, event->item.cpu)->confirmed = model->now;
	if (phase_of(event->task) == PHASE_UNSEEN && !track->is_running) {
		track->is_running = true;
		track->cpu = event->item.cpu;
	}
	/* A task's last few events follow the switch that announces its leaving. */
	if (!track->is_running && !is_stale(model, track) && event->task->task->pid &&
	    timeline_follows(model, event->task))
		return;
	settle_task(history, event->task, track);
	if (!is_in_hard_interrupt(history, event->task, event->item.cpu))
		track->uninterrupted_until = model->now;
	track->is_running = true;
	track->cpu = event->item.cpu;
	track->confirmed = model->now;
}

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
	struct track *track = track_of(history, task);
	struct stretch *last = past_last(&track->past);
	const struct schedule *schedule = task->schedule;

	/* Its stack may have come only after the wakeup. */
	if (last && last->is.cause == CAUSE_BLOCKED && schedule && last->start == schedule->left.ts)
		last->is.stack = schedule->left.stack;
	if (!history->knows_migrations && phase_of(task) != PHASE_PREEMPTED)
		track->cpu = cpu;
	struct activity is = activity_of(history, task, track);

	if (track->is_running && is.cause != CAUSE_UNKNOWN)
		is = contradicted(history);
	/* The wakeup overtook the switch that it undid. */
	if (is.cause == CAUSE_BLOCKED && schedule && schedule->wakeup.opening.is_open)
		is.cause = CAUSE_RUNQUEUE;
	extend(history, track, is);
	track->is_running = true;
	track->cpu = cpu;
	track->confirmed = history->model->now;
}

static void on_switch(void *context, const struct ktr_event *event)
{
	const struct mention *mention = context;
	struct history *history = mention->history;
	struct track *left = track_of(history, event->task);
	const struct ktr_task *next = mentioned(mention, event);

	extend(history, left, contradicted(history));
	left->is_running = false;
	left->cpu = event->item.cpu;
	left->confirmed = history->model->now;
	arrive(history, next, event->item.cpu);
	track_at(history, history->cpus, event->item.cpu)->current = next;
}

/* Its own request, or else the one that the waking interrupt has just completed. */
static const struct completion *request_of(struct history *history, const struct track *track,
					   const struct stretch *sleep, uint32_t waking_cpu)
{
	const struct track *cpu = track_at(history, history->cpus, waking_cpu);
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

	if (find_interrupt(history, event->task, event->item.cpu, &waker) && !context_of(event))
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
	struct track *track = track_of(history, task);
	enum phase phase = phase_of(task);

	if (track->is_running || (phase != PHASE_ASLEEP && phase != PHASE_UNSEEN) ||
	    (mention->is_late && history->model->timeline->saw_waking))
		return;
	struct activity is = activity_of(history, task, track);

	if (mention->is_birth || is.doubt == DOUBT_UNSEEN)
		is = (struct activity){CAUSE_BLOCKED, .priority = KTR_NO_PRIORITY,
				       .awaited = mention->is_birth ? AWAITS_BIRTH : 0};
	struct stretch *sleep = extend(history, track, is);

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
	struct track *track = track_of(mention->history, task);

	mention->history->knows_migrations = true;
	if (track->is_running)
		return;
	if (phase_of(task) == PHASE_WOKEN || phase_of(task) == PHASE_PREEMPTED)
		settle_task(mention->history, task, track);
	track->cpu = number_in(event, mention->cpu);
}

/* A sample is taken by an interrupt, and is of the moment before that. */
static void on_sample(void *context, const struct ktr_event *event)
{
	struct history *history = context;
	struct track *track = track_of(history, event->task);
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

	track_of(history, submitter)->io = track_at(history, history->cpus, event->item.cpu)->io =
		(struct completion){event->model->now, io->sector, io->bytes, device,
				    io->direction};
}

void history_keep_from(struct model *model, uint64_t ts)
{
	model->history->budget.keep_from = ts;
}

const struct past *history_of_task(struct model *model, const struct ktr_task *task)
{
	return &track_of(model->history, task)->past;
}

uint64_t history_final_until(struct model *model, const struct ktr_task *task)
{
	const struct track *track = track_of(model->history, task);
	const struct stretch *last = past_last(&track->past);

	/* A sample may be on its way, and a sleep may lack its waker or its stack. */
	if (!last || (track->is_running && is_in_hard_interrupt(model->history, task, track->cpu)))
		return 0;
	return last->is.cause == CAUSE_BLOCKED ? last->start : last->end;
}

void history_update_task(struct model *model, const struct ktr_task *task)
{
	settle_task(model->history, task, track_of(model->history, task));
}

const struct past *history_of_cpu(struct model *model, uint32_t cpu)
{
	return &settle_cpu(model->history, cpu)->past;
}

const struct past *history_of_samples(struct model *model, const struct ktr_task *task)
{
	return &track_of(model->history, task)->samples;
}

/* The other parts are about to close what is still open. */
static void finish(void *context)
{
	struct history *history = context;

	array_each (task, &history->model->tasks)
		if (*task)
			history_update_task(history->model, *task);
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
	listen_for(history, "sched:sched_switch", on_switch, "next_pid", "");
	listen_for(history, "sched:sched_waking", on_waking, "pid", "target_cpu");
	listen_for(history, "sched:sched_wakeup", on_waking, "pid", "target_cpu");
	listen_for(history, "sched:sched_wakeup_new", on_waking, "pid", "target_cpu");
	listen_for(history, "sched:sched_migrate_task", on_migration, "pid", "dest_cpu");
	if (samples_are_time(model))
		model_listen(model, model_format(model, "ktr:sample"), on_sample, history);
	model_at_end(model, finish, history);
	stacks_start(model);
	for (enum span_kind kind = 0; kind < SPAN_MARK; kind++)
		spans_start(model, kind);
}
