/*
 * The scheduler for a viewer that makes threads' states itself, from switches and wakeups. These
 * are not the trace's own, but those from which it arrives at the timeline's answer.
 */
#include "model/sched/timeline_state.h"
#include "model/stacks/stacks.h"
#include "views/tracks/tracker.h"

/*
 * A viewer has no word for a state that is unknown, and lets the one before it go on. No kernel
 * reports this one, and a viewer takes it for a sleep, which a wakeup can end.
 */
#define UNKNOWN_STATE "SP"

/* A wakeup that began a wait of unknown length. */
struct lost_wait {
	const struct ktr_task *task;
	uint64_t ts;
	int32_t priority;
};

/* A CPU as the sink has been told of it. */
struct told_cpu {
	const struct ktr_task *task; /* NULL for the idle task, or one that is not shown */
	uint64_t since;
	int32_t priority;
	bool has_begun;
	bool is_run_known; /* the timeline has given the run that the next switch ends */
	ARRAY(struct lost_wait) lost_waits; /* that have yet to be told of */
};

struct switches {
	struct tracker *tracker;
	struct model *model;
	ARRAY(struct told_cpu) cpus;
	const struct field *prev_state, *prev_priority, *next_pid, *next_priority;
	const struct format *wakeup_format;
	const struct field *wakeup_priority;
	int32_t leaving_priority;
	bool is_tied; /* the arriving thread left another CPU, or was born on one, at this very time
		       */
};

static struct told_cpu *cpu_of(struct switches *switches, uint32_t cpu)
{
	while (unlikely(switches->cpus.count <= cpu))
		arena_push(switches->model->arena, &switches->cpus);
	return &switches->cpus.items[cpu];
}

static bool is_in_window(const struct switches *switches, uint64_t ts)
{
	return ts >= switches->tracker->selector->from && ts <= switches->tracker->selector->to;
}

static const struct ktr_task *if_shown(const struct switches *switches, const struct ktr_task *task)
{
	return timeline_follows(switches->model, task) &&
			       selects_task(switches->tracker->selector, task)
		       ? task
		       : NULL;
}

static const struct track *track_of(const struct switches *switches, const struct ktr_task *task,
				    uint32_t cpu)
{
	return task && task->pid ? track_of_thread(switches->tracker, TRACK_STATE, task, cpu)
				 : NULL;
}

static bool is_unknown(const struct switches *switches, const struct ktr_task *task,
		       enum ktr_state state, uint64_t start)
{
	return unknowns_include(&switches->tracker->unknowns, task, state, start);
}

static void tell_switch(struct switches *switches, uint32_t number, uint64_t ts, const char *state,
			const struct ktr_task *next, int32_t priority)
{
	struct tracker *tracker = switches->tracker;
	struct told_cpu *cpu = cpu_of(switches, number);
	struct track_switch change = {MAX(ts, cpu->since),      number,
				      cpu->task ? state : "R",  track_of(switches, next, number),
				      next ? next->comm : NULL, priority};

	cpu->task = next;
	cpu->since = change.ts;
	cpu->priority = priority;
	cpu->has_begun = true;
	tracker->analysis->has_stopped |= !tracker->sink->switched(tracker->sink, &change);
}

/*
 * Only a run ends a wait, so each gets one of no length. That comes with the CPU's next switch, by
 * when it is sure whose run it splits.
 */
static void end_lost_waits(struct switches *switches, uint32_t number, uint64_t until)
{
	struct told_cpu *cpu = cpu_of(switches, number);
	const struct ktr_task *owner = cpu->task;
	int32_t priority = cpu->priority;
	size_t left = 0;

	array_each (wait, &cpu->lost_waits) {
		if (wait->ts > until) {
			cpu->lost_waits.items[left++] = *wait;
			continue;
		}
		/* A wakeup would be taken to follow a CPU's first switch of the same time. */
		if (!cpu->has_begun)
			tell_switch(switches, number, wait->ts, "R", NULL, 0);
		tell_switch(switches, number, wait->ts, "R+", wait->task, wait->priority);
		tell_switch(switches, number, wait->ts, UNKNOWN_STATE, owner, priority);
	}
	cpu->lost_waits.count = left;
}

static void hand_over(struct switches *switches, uint32_t number, uint64_t ts, const char *state,
		      const struct ktr_task *next, int32_t priority)
{
	if (unlikely(cpu_of(switches, number)->lost_waits.count))
		end_lost_waits(switches, number, ts);
	tell_switch(switches, number, ts, state, next, priority);
}

/* The run that the sink was told of gets no length. */
static void take_back_run(struct switches *switches, uint32_t number)
{
	const struct told_cpu *cpu = cpu_of(switches, number);

	if (cpu->task)
		hand_over(switches, number, cpu->since, UNKNOWN_STATE, NULL, 0);
}

static const char *state_after(const struct switches *switches, const struct ktr_event *event,
			       const struct ktr_task *task)
{
	const struct schedule *left = task ? schedule_if_any(task) : NULL;
	uint64_t now = switches->model->now;

	if (task && (is_unknown(switches, task, KTR_BLOCKED, now) ||
		     is_unknown(switches, task, KTR_RUNNABLE, now)))
		return UNKNOWN_STATE;
	return left && left->sleep_state && *left->sleep_state ? left->sleep_state
	       : number_in(event, switches->prev_state)        ? "R+"
							       : "R";
}

static void on_switch(void *context, const struct ktr_event *event)
{
	struct switches *switches = context;
	uint32_t number = event->item.cpu;
	struct told_cpu *cpu = cpu_of(switches, number);
	uint64_t now = switches->model->now;

	if (!is_in_window(switches, now))
		return;
	const struct ktr_task *next = if_shown(switches, task_in(event, switches->next_pid));

	if (unlikely(!cpu->is_run_known)) {
		take_back_run(switches, number);
		if (if_shown(switches, event->task))
			hand_over(switches, number, now, "R", event->task,
				  switches->leaving_priority);
	}
	cpu->is_run_known = false;
	if (!cpu->task && !next)
		return;
	/* A viewer has no order for two CPUs' events of one time. */
	hand_over(switches, number, now + switches->is_tied,
		  state_after(switches, event, cpu->task), next,
		  number_in(event, switches->next_priority));
}

/* The switch in may lie before the trace or the window, and the switch out after. */
static void note_run(struct switches *switches, const struct ktr_interval *run)
{
	const struct ktr_task *task = if_shown(switches, run->task);
	struct told_cpu *cpu = cpu_of(switches, run->cpu);
	int32_t priority = timeline_priority(run->task);

	if (unlikely(cpu->task != task || !cpu->has_begun))
		hand_over(switches, run->cpu, run->start_ns, UNKNOWN_STATE, task,
			  priority != KTR_NO_PRIORITY ? priority : switches->leaving_priority);
	cpu->is_run_known = true;
	if (unlikely(run->open_at_end))
		hand_over(switches, run->cpu, run->start_ns + run->duration_ns, "R", NULL, 0);
}

/* It says in words what UNKNOWN_STATE means. */
static void draw_unknown(struct switches *switches, const struct ktr_task *task, uint32_t cpu,
			 uint64_t start, uint64_t end)
{
	if (start < end && if_shown(switches, task))
		tracker_emit(switches->tracker,
			     &(struct track_row){ROW_SLICE, track_of(switches, task, cpu), NULL,
						 start, end, "State unknown"});
}

static void note_unknown(struct switches *switches, const struct ktr_interval *interval)
{
	const struct schedule *schedule = interval->task->thread->schedule;
	bool was_woken = interval->state == KTR_BLOCKED && schedule->phase == PHASE_WOKEN;

	/* Before its first switch, a thread has no state in a viewer either. */
	if (interval->state != KTR_BLOCKED || schedule->left.is_open)
		draw_unknown(switches, interval->task, interval->cpu, interval->start_ns,
			     was_woken ? schedule->since : switches->model->now);
}

static void draw_place(struct switches *switches, const struct ktr_interval *sleep)
{
	const char *place = tracker_place_of(switches->tracker, sleep->stack);

	if (place)
		tracker_emit(switches->tracker,
			     &(struct track_row){
				     ROW_SLICE, track_of(switches, sleep->task, sleep->cpu), NULL,
				     sleep->start_ns, sleep->start_ns + sleep->duration_ns,
				     "Sleeping", .state = KTR_BLOCKED, .place = place,
				     .cpu = sleep->cpu});
}

static void on_interval(void *context, const struct ktr_interval *interval)
{
	struct switches *switches = context;

	if (interval->is_known && interval->state == KTR_RUNNING)
		note_run(switches, interval);
	else if (!interval->is_known)
		note_unknown(switches, interval);
	else if (interval->stack && interval->state == KTR_BLOCKED && interval->duration_ns &&
		 !interval->open_at_start && if_shown(switches, interval->task))
		draw_place(switches, interval);
}

static void wake(struct switches *switches, const struct ktr_task *task, const struct wakeup *cause,
		 struct track_wakeup wakeup)
{
	struct tracker *tracker = switches->tracker;

	if (!is_in_window(switches, wakeup.ts) || !if_shown(switches, task))
		return;
	wakeup.waker = track_of(switches, cause->waker, wakeup.cpu);
	wakeup.woken = track_of(switches, task, wakeup.cpu);
	wakeup.comm = task->comm;
	wakeup.is_by_irq = cause->irq;
	tracker->analysis->has_stopped |= !tracker->sink->woke(tracker->sink, &wakeup);
	if (!is_unknown(switches, task, KTR_RUNNABLE, wakeup.ts))
		return;
	struct told_cpu *cpu = cpu_of(switches, wakeup.cpu);

	*arena_push(tracker->arena, &cpu->lost_waits) =
		(struct lost_wait){task, wakeup.ts, wakeup.priority};
}

/* A wakeup that has overtaken the switch out counts from that switch, and so must follow it. */
static void note_arrival(struct switches *switches, const struct ktr_event *event,
			 const struct ktr_task *task)
{
	const struct schedule *schedule = task->thread->schedule;
	const struct opening *last =
		schedule->is_newborn ? &schedule->wakeup.opening : &schedule->left;

	switches->is_tied =
		last->is_open && last->ts == switches->model->now && last->cpu != event->item.cpu;
	if (unlikely(schedule->phase == PHASE_RUNNING))
		draw_unknown(switches, task, schedule->cpu, schedule->since, switches->model->now);
	if (unlikely(is_woken_early(schedule)) &&
	    !is_unknown(switches, task, KTR_RUNNABLE, schedule->since))
		wake(switches, task, &schedule->wakeup,
		     (struct track_wakeup){schedule->since, schedule->cpu,
					   .priority = schedule->priority,
					   .target_cpu = schedule->cpu});
}

static void note_wakeup(struct switches *switches, const struct ktr_event *event,
			const struct ktr_task *task, enum change change, const struct wakeup *cause)
{
	const struct schedule *schedule = task->thread->schedule;
	uint64_t now = switches->model->now;
	bool is_asleep = schedule->phase == PHASE_ASLEEP;
	bool is_as_last_seen =
		schedule->phase == PHASE_RUNNING
			? model_cpu_intact_since(switches->model, schedule->cpu, schedule->since)
			: model_intact_since(switches->model, schedule->since);

	if (change == CHANGE_WOKEN && !is_asleep && schedule->phase != PHASE_UNSEEN &&
	    is_as_last_seen)
		return;
	if (unlikely(event->item.format != switches->wakeup_format)) {
		switches->wakeup_format = event->item.format;
		switches->wakeup_priority = format_field(event->item.format, "prio");
	}
	wake(switches, task, cause,
	     (struct track_wakeup){
		     now, is_asleep && schedule->since == now ? schedule->cpu : event->item.cpu,
		     .priority = number_in(event, switches->wakeup_priority),
		     .target_cpu = cause->opening.cpu, .is_birth = change == CHANGE_BORN,
		     .is_soft = context_of(event) == FLAG_SOFTIRQ});
}

static void on_change(void *context, const struct ktr_event *event, const struct ktr_task *task,
		      enum change change, const struct wakeup *cause)
{
	struct switches *switches = context;

	if (change == CHANGE_LEAVES)
		switches->leaving_priority = number_in(event, switches->prev_priority);
	else if (change == CHANGE_ARRIVES)
		note_arrival(switches, event, task);
	else if (change != CHANGE_MOVES)
		note_wakeup(switches, event, task, change, cause);
}

static void finish(void *context)
{
	struct switches *switches = context;

	for (uint32_t cpu = 0; cpu < switches->cpus.count; cpu++) {
		take_back_run(switches, cpu);
		end_lost_waits(switches, cpu, UINT64_MAX);
	}
}

void track_switches(struct tracker *tracker)
{
	struct model *model = tracker->model;
	const struct format *format = model_format(model, "sched:sched_switch");
	struct switches *switches = arena_new(tracker->arena, struct switches);

	*switches = (struct switches){tracker,
				      model,
				      .prev_state = format_field(format, "prev_state"),
				      .prev_priority = format_field(format, "prev_prio"),
				      .next_pid = format_field(format, "next_pid"),
				      .next_priority = format_field(format, "next_prio")};
	if (format && unknowns_find(&tracker->unknowns, model->stream, tracker->arena->err))
		arena_escape(tracker->arena);
	stacks_start(model);
	timeline_listen(model, KTR_ALL_STATES, on_interval, switches);
	*arena_push(model->arena, &model->timeline->watchers) =
		(struct watcher){on_change, switches};
	/* After the timeline's own listener, which gives the run that a switch ends. */
	model_listen(model, format, on_switch, switches);
	model_at_end(model, finish, switches);
}
