/* Follows threads through switches and wakeups, and gives out intervals and spans. */
#include "model/timeline.h"

#include "model/irqs.h"
#include "model/stacks.h"
#include "model/timeline_state.h"

struct waking {
	struct timeline *timeline;
	const struct field *pid;
	bool is_birth, is_late; /* sched_wakeup follows the sched_waking of the same wakeup */
};

struct schedule *schedule_of(struct model *model, struct ktr_task *task)
{
	if (unlikely(!task->schedule)) {
		task->schedule = arena_new(model->arena, struct schedule);
		task->schedule->cpu = NO_CPU;
		task->schedule->priority = KTR_NO_PRIORITY;
	}
	return task->schedule;
}

bool is_followed(const struct timeline *timeline, const struct ktr_task *task)
{
	if (likely(!timeline->is_filtered) || (task->schedule && task->schedule->is_followed))
		return true;
	for (const struct task *line = task->task; line && line->pid; line = line->parent)
		if (map_get(timeline->filter_pids, line->pid) ||
		    map_get(timeline->filter_pids, line->tgid))
			return true;
	return false;
}

/* `interval` has its own details; it lasts from `start` to `end`. */
static void emit_interval(struct timeline *timeline, struct ktr_interval *interval, uint64_t start,
			  uint64_t end)
{
	const struct selector *selector = &timeline->model->stream->selector;

	if (!timeline->listeners.count || end < selector->from || start > selector->to)
		return;
	/* A run stays on its CPU, so what the others lost cannot matter to it. */
	interval->is_known &= model_intact_since(timeline->model, start) ||
			      (interval->state == KTR_RUNNING &&
			       model_cpu_intact_since(timeline->model, interval->cpu, start));
	if (start < selector->from)
		interval->open_at_start = true;
	if (end > selector->to)
		interval->open_at_end = true;
	interval->start_ns = MAX(start, selector->from);
	interval->duration_ns =
		interval->is_known ? MIN(end, selector->to) - interval->start_ns : 0;
	interval->is_selected = selects_task(selector, interval->task->task) &&
				selects_cpu(selector, interval->cpu);
	array_each (listener, &timeline->listeners)
		listener->handle(listener->context, interval);
}

static void emit_span(struct timeline *timeline, struct audience *audience, struct opening opening,
		      struct ktr_task *task, const struct ktr_event *switch_in)
{
	struct model *model = timeline->model;
	struct ktr_span span = {.name = audience->kind};

	if (!audience->listeners.count || (!opening.is_open && !switch_in))
		return;
	span_fill(model, &opening, switch_in, &span);
	span.task = task;
	span.cpu = switch_in ? switch_in->item.cpu : span.cpu;
	span_emit(model, audience, &opening, &span);
}

static void emit_sleep(struct timeline *timeline, struct ktr_task *task, uint64_t end, bool goes_on,
		       bool is_known)
{
	const struct schedule *schedule = task->schedule;
	bool was_seen = schedule->left.is_open, was_woken = schedule->phase == PHASE_WOKEN;
	struct ktr_interval interval = {
		.task = task,
		.state = KTR_BLOCKED,
		.cpu = was_seen ? schedule->left.cpu : schedule->wakeup.opening.cpu,
		.is_known = is_known,
		.open_at_start = !was_seen,
		.open_at_end = goes_on,
		.sleep_state = was_seen ? schedule->sleep_state : "?",
		.stack = was_seen ? schedule->left.stack : NULL,
		.waker = was_woken ? schedule->wakeup.waker : NULL,
		.waker_irq = was_woken ? schedule->wakeup.irq : NULL,
	};

	if (!schedule->is_newborn)
		emit_interval(timeline, &interval,
			      was_seen ? schedule->left.ts : timeline->model->stream->start, end);
}

/* Gives out the time off the CPU only when it is over, by when its stack has arrived. */
static void end_absence(struct timeline *timeline, struct ktr_task *task,
			const struct ktr_event *switch_in, bool is_known)
{
	struct schedule *schedule = task->schedule;
	bool was_woken = schedule->phase == PHASE_WOKEN,
	     was_preempted = schedule->phase == PHASE_PREEMPTED;
	uint64_t now = timeline->model->now;

	if (was_woken || schedule->phase == PHASE_ASLEEP)
		emit_sleep(timeline, task, was_woken ? schedule->since : now,
			   !switch_in && !was_woken, is_known);
	if (was_woken || was_preempted) {
		struct ktr_interval interval = {
			.task = task,
			.state = KTR_RUNNABLE,
			.cpu = switch_in   ? switch_in->item.cpu
			       : was_woken ? schedule->wakeup.opening.cpu
					   : schedule->cpu,
			.is_known = is_known,
			.open_at_end = !switch_in,
			.is_preemption = was_preempted,
			.stack = schedule->left.is_open ? schedule->left.stack : NULL,
		};

		emit_interval(timeline, &interval, schedule->since, now);
		emit_span(timeline, timeline->runqueues,
			  was_woken ? schedule->wakeup.opening : schedule->left, task, switch_in);
	}
	if (was_woken)
		emit_span(timeline, timeline->wakeups, schedule->wakeup.opening, task, switch_in);
	if (!schedule->is_newborn)
		emit_span(timeline, timeline->offcpus, schedule->left, task, switch_in);
}

static void enter_phase(struct schedule *schedule, enum phase phase, uint64_t now)
{
	if (schedule->phase == PHASE_ASLEEP)
		schedule->clock.sleeping_ns += now - schedule->since;
	else if (schedule->phase == PHASE_WOKEN || schedule->phase == PHASE_PREEMPTED)
		schedule->clock.runqueue_ns += now - schedule->since;
	schedule->phase = phase;
	schedule->since = now;
}

static const struct turn *last_turn(const struct cpu *cpu)
{
	return &cpu->history[(cpu->turns - 1) % CPU_HISTORY];
}

/* `interval` says which task and CPU. The run is known only if the CPU's last switch was to it. */
static void end_run(struct timeline *timeline, const struct cpu *cpu, struct ktr_interval *interval)
{
	const struct schedule *schedule = interval->task->schedule;
	bool was_seen = schedule->phase == PHASE_RUNNING;

	interval->state = KTR_RUNNING;
	interval->is_known &= last_turn(cpu)->task == interval->task;
	interval->has_migrated = was_seen && schedule->has_migrated;
	interval->open_at_start = !was_seen && cpu->turns == 1;
	emit_interval(timeline, interval,
		      interval->is_known ? last_turn(cpu)->start
		      : was_seen         ? schedule->since
					 : timeline->model->now,
		      timeline->model->now);
}

/* What a value of prev_state says. */
struct departure {
	const char *state;
	enum phase phase;
};

static const struct departure *departure_of(struct timeline *timeline, uint64_t state)
{
	struct arena *arena = timeline->model->arena;
	struct departure *departure =
		arena_map_at(arena, timeline->departures, state, sizeof(*departure));
	char text[STATE_TEXT_SIZE];

	if (unlikely(!departure->state)) {
		task_states_name(&timeline->states, state, text);
		departure->state = arena_intern(arena, bytes_of(text));
		departure->phase = !*text                 ? PHASE_PREEMPTED
				   : strpbrk(text, "XZx") ? PHASE_DEAD
							  : PHASE_ASLEEP;
	}
	return departure;
}

static void switch_out(struct timeline *timeline, const struct ktr_event *event,
		       const struct cpu *cpu)
{
	struct ktr_task *task = event->task;
	struct schedule *schedule = task->schedule;
	const struct departure *departure =
		departure_of(timeline, number_in(event, timeline->prev_state));
	bool is_first_sight = schedule->cpu == NO_CPU && !schedule->is_newborn;
	/* One that was running when the trace began has no switch in. */
	bool is_expected = schedule->phase == PHASE_RUNNING
				   ? schedule->cpu == event->item.cpu
				   : is_first_sight && (cpu->turns > 1 || !task->task->parent);

	if (!is_expected && schedule->phase != PHASE_RUNNING && task->task->pid)
		end_absence(timeline, task, NULL, false);
	end_run(timeline, cpu,
		&(struct ktr_interval){task, .cpu = event->item.cpu, .is_known = is_expected,
				       .is_preemption = departure->phase == PHASE_PREEMPTED});
	/* It has run since some moment that the trace lacks, so the clock must not call that a
	 * wait. */
	if (schedule->phase != PHASE_RUNNING)
		schedule->since = timeline->model->now;
	enter_phase(schedule, departure->phase, timeline->model->now);
	schedule->cpu = event->item.cpu;
	schedule->priority = number_in(event, timeline->prev_priority);
	schedule->sleep_state = departure->state;
	schedule->is_newborn = false;
	span_open(&schedule->left, event);
	stacks_claim(event, &schedule->left.stack);
}

/* A wakeup can overtake the switch out that it undoes. The task is then runnable at once. */
static void apply_early_wakeup(struct schedule *schedule)
{
	if (schedule->phase != PHASE_ASLEEP || !schedule->wakeup.opening.is_open)
		return;
	schedule->phase = PHASE_WOKEN;
	schedule->wakeup.opening.ts = schedule->since;
}

static void switch_in(struct timeline *timeline, const struct ktr_event *event,
		      struct ktr_task *task)
{
	struct schedule *schedule = task->schedule;
	uint64_t now = timeline->model->now;

	apply_early_wakeup(schedule);
	if (schedule->phase == PHASE_WOKEN || schedule->phase == PHASE_PREEMPTED)
		schedule->recent[schedule->wait_count++ % RECENT_WAITS] = (struct recent_wait){
			schedule->since, now,
			schedule->phase == PHASE_WOKEN ? event->item.cpu : schedule->cpu};
	if (schedule->phase == PHASE_RUNNING || schedule->phase == PHASE_DEAD)
		schedule->left.is_open = false;
	if (task->task->pid)
		end_absence(timeline, task, event, true);
	enter_phase(schedule, PHASE_RUNNING, now);
	schedule->has_migrated = schedule->cpu != NO_CPU && schedule->cpu != event->item.cpu;
	schedule->cpu = event->item.cpu;
	schedule->priority = number_in(event, timeline->next_priority);
	schedule->wakeup.opening.is_open = schedule->is_newborn = false;
}

static void add_turn(struct cpu *cpu, const struct ktr_task *task, uint64_t start, int32_t priority)
{
	cpu->history[cpu->turns++ % CPU_HISTORY] = (struct turn){task, start, priority};
}

/* Only the first switch after a loss tells who has had the CPU since. */
static void follow_chain(struct timeline *timeline, struct cpu *cpu, const struct ktr_event *event)
{
	const struct turn *last = last_turn(cpu);

	if (likely(model_cpu_intact_since(event->model, event->item.cpu, last->start)))
		timeline->broken_chains += last->task != event->task;
	else
		add_turn(cpu, event->task,
			 MAX(last->start, model_cpu_hole_end(event->model, event->item.cpu)),
			 number_in(event, timeline->prev_priority));
}

static void on_switch(void *context, const struct ktr_event *event)
{
	struct timeline *timeline = context;
	struct model *model = timeline->model;
	struct cpu *cpu = arena_map_at(model->arena, timeline->cpus, event->item.cpu, sizeof(*cpu));
	struct ktr_task *prev = event->task;
	struct ktr_task *next =
		model_task(model, number_in(event, timeline->next_pid), event->item.cpu);

	schedule_of(model, prev);
	schedule_of(model, next);
	/* The idle task passes no pid filter, so the other side must have. */
	prev->schedule->is_followed =
		(prev->task->pid && !next->task->pid) || is_followed(timeline, prev);
	next->schedule->is_followed =
		(next->task->pid && !prev->task->pid) || is_followed(timeline, next);
	/* A CPU's first switch tells who has had it since the start. */
	if (!cpu->turns)
		add_turn(cpu, prev, model->stream->start,
			 number_in(event, timeline->prev_priority));
	if (prev->schedule->is_followed)
		switch_out(timeline, event, cpu);
	timeline->switches++;
	follow_chain(timeline, cpu, event);
	if (next->schedule->is_followed)
		switch_in(timeline, event, next);
	timeline->is_recorded = true;
	add_turn(cpu, next, model->now, number_in(event, timeline->next_priority));
}

/* Whether a task that is being woken has gone to sleep by a switch that the trace lacks. */
static bool has_slept_unseen(const struct model *model, const struct schedule *schedule,
			     const struct waking *waking)
{
	if (schedule->phase == PHASE_WOKEN && !waking->is_late)
		return true;
	if (likely(model_intact_since(model, schedule->since)))
		return false;
	return schedule->phase == PHASE_WOKEN || schedule->phase == PHASE_PREEMPTED ||
	       (schedule->phase == PHASE_RUNNING &&
		!model_cpu_intact_since(model, schedule->cpu, schedule->since));
}

static void start_anew(struct timeline *timeline, struct ktr_task *task)
{
	struct schedule *schedule = task->schedule;

	if (schedule->phase == PHASE_RUNNING)
		end_run(timeline, map_get(timeline->cpus, schedule->cpu),
			&(struct ktr_interval){task, .cpu = schedule->cpu, .open_at_end = true});
	else
		end_absence(timeline, task, NULL, false);
	/* An absence is counted once: as with a new task, there is then no sleep to report. */
	schedule->is_newborn = schedule->phase != PHASE_RUNNING;
	schedule->phase = PHASE_UNSEEN;
	schedule->left.is_open = false;
}

static void on_waking(void *context, const struct ktr_event *event)
{
	const struct waking *waking = context;
	struct timeline *timeline = waking->timeline;
	struct model *model = timeline->model;
	struct ktr_task *task = model_task(model, number_in(event, waking->pid), event->item.cpu);
	struct schedule *schedule = schedule_of(model, task);
	bool in_irq = context_of(event);

	if (waking->is_birth) {
		schedule->is_followed |= is_followed(timeline, event->task);
		schedule->is_newborn = true;
		schedule->phase = PHASE_UNSEEN;
		schedule->left.is_open = false;
	}
	if (!timeline->saw_waking && !waking->is_birth && !waking->is_late) {
		timeline->saw_waking = true;
		model_lose_interest(model, model_format(model, "sched:sched_wakeup"));
	}
	if (waking->is_late && timeline->saw_waking)
		return;
	if (task->task->pid && has_slept_unseen(model, schedule, waking))
		start_anew(timeline, task);
	if (!task->task->pid || schedule->phase == PHASE_WOKEN ||
	    schedule->phase == PHASE_PREEMPTED || schedule->phase == PHASE_DEAD ||
	    !is_followed(timeline, task))
		return;
	span_open(&schedule->wakeup.opening, event);
	schedule->wakeup.waker = in_irq ? NULL : event->task;
	schedule->wakeup.irq = in_irq ? irqs_name_context(event) : NULL;
	if (schedule->phase != PHASE_RUNNING)
		enter_phase(schedule, PHASE_WOKEN, model->now);
}

static void on_migration(void *context, const struct ktr_event *event)
{
	struct timeline *timeline = context;
	struct model *model = timeline->model;
	struct schedule *schedule = schedule_of(
		model, model_task(model, number_in(event, timeline->moved_pid), event->item.cpu));

	schedule->moved_from = number_in(event, timeline->moved_from);
	schedule->moved_at = model->now;
}

static void finish(void *context)
{
	struct timeline *timeline = context;
	/* Behind another tool's pid filter, a task may have left its CPU unseen. */
	bool sees_runs_end = timeline->is_filtered || timeline_sees_all(timeline->model);

	array_each (entry, &timeline->model->tasks) {
		struct ktr_task *task = *entry;
		enum phase phase = task && task->schedule ? task->schedule->phase : PHASE_UNSEEN;

		if (phase == PHASE_RUNNING)
			end_run(timeline, map_get(timeline->cpus, task->schedule->cpu),
				&(struct ktr_interval){task, .cpu = task->schedule->cpu,
						       .is_known = sees_runs_end,
						       .open_at_end = true});
		else if (phase != PHASE_UNSEEN && phase != PHASE_DEAD && task->task->pid)
			end_absence(timeline, task, NULL, true);
	}
}

static void listen_for_wakeups(struct timeline *timeline, const char *name, struct waking waking)
{
	const struct format *format = model_format(timeline->model, name);
	struct waking *kept = arena_new(timeline->model->arena, struct waking);

	*kept = waking;
	kept->timeline = timeline;
	kept->pid = format_field(format, "pid");
	model_listen(timeline->model, format, on_waking, kept);
}

/* Another tool's file does not say what was on, but has the formats of little else. */
static void find_recording_buffer(struct timeline *timeline, const struct format *format)
{
	timeline->is_recorded = true;
	array_each (buffer, &timeline->model->meta->buffers)
		timeline->is_recorded &= !buffer->enabled.count;
	array_each (buffer, &timeline->model->meta->buffers) {
		if (ids_contain(&buffer->enabled, format->id)) {
			timeline->is_recorded = true;
			timeline->is_filtered = buffer->coverage == COVERS_TASKS;
			array_each (pid, &buffer->pids)
				arena_map_at(timeline->model->arena, timeline->filter_pids, *pid,
					     1);
		}
	}
}

void timeline_start(struct model *model)
{
	const struct format *format = model_format(model, "sched:sched_switch");
	const struct format *migration = model_format(model, "sched:sched_migrate_task");

	if (model->timeline)
		return;
	struct timeline *timeline = model->timeline = arena_new(model->arena, struct timeline);

	*timeline = (struct timeline){
		.model = model,
		.wakeups = spans_audience(model, SPAN_WAKEUP),
		.runqueues = spans_audience(model, SPAN_RUNQUEUE),
		.offcpus = spans_audience(model, SPAN_OFFCPU),
		.prev_state = format_field(format, "prev_state"),
		.prev_priority = format_field(format, "prev_prio"),
		.next_pid = format_field(format, "next_pid"),
		.next_priority = format_field(format, "next_prio"),
		.moved_pid = format_field(migration, "pid"),
		.moved_from = format_field(migration, "orig_cpu"),
		.departures = arena_map(model->arena),
		.filter_pids = arena_map(model->arena),
		.cpus = arena_map(model->arena),
	};
	if (!format)
		return;
	find_recording_buffer(timeline, format);
	task_states_parse(&timeline->states, format);
	irqs_start(model);
	model_listen(model, format, on_switch, timeline);
	listen_for_wakeups(timeline, "sched:sched_waking", (struct waking){0});
	listen_for_wakeups(timeline, "sched:sched_wakeup", (struct waking){.is_late = true});
	listen_for_wakeups(timeline, "sched:sched_wakeup_new", (struct waking){.is_birth = true});
	model_listen(model, migration, on_migration, timeline);
	model_at_end(model, finish, timeline);
}

void timeline_listen(struct model *model, interval_handler *handle, void *context)
{
	timeline_start(model);
	*arena_push(model->arena, &model->timeline->listeners) =
		(struct interval_listener){handle, context};
}
