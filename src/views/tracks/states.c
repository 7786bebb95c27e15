/* Tracks of who ran on each CPU, of each thread's states, and of who woke whom. */
#include "model/sched/timeline.h"
#include "model/stacks/stacks.h"
#include "views/tracks/tracker.h"

struct drawn_thread {
	const char *comm, *label; /* "comm-pid", and the name that it was made of */
	/* The wakeup that its next run answers. */
	const struct ktr_task *waker;
	bool is_woken;
	uint32_t woken_on;
	uint64_t woken_at;
};

struct states {
	struct tracker *tracker;
	struct map *sleep_names, *cpu_names;
};

static struct drawn_thread *thread_of(struct tracker *tracker, const struct ktr_task *task)
{
	struct drawn_thread *thread =
		arena_map_at(tracker->arena, tracker->threads, task->number, sizeof(*thread));

	if (unlikely(thread->comm != task->comm)) {
		thread->comm = task->comm;
		thread->label = arena_format(tracker->arena, "%s-%d", thread->comm, task->pid);
	}
	return thread;
}

static const char *cpu_name(struct states *states, uint32_t cpu)
{
	struct arena *arena = states->tracker->arena;
	const char **name = arena_map_at(arena, states->cpu_names, cpu, sizeof(*name));

	if (unlikely(!*name))
		*name = arena_format(arena, "CPU %u", cpu);
	return *name;
}

static const char *sleep_name(struct states *states, const char *state)
{
	struct arena *arena = states->tracker->arena;
	const char **name =
		arena_map_at(arena, states->sleep_names, (uintptr_t)state, sizeof(*name));

	if (likely(*name))
		return *name;
	const char *word = *state == 'I' || strchr(state, 'N') ? "Idle"
			   : *state == 'D'                     ? "Uninterruptible"
			   : *state == 'T' || *state == 't'    ? "Stopped"
							       : "Sleeping";

	return *name = *state == '?' ? word : arena_format(arena, "%s (%s)", word, state);
}

static void draw_arrow(struct tracker *tracker, const struct drawn_thread *thread,
		       const struct track *target, uint64_t running_from)
{
	const struct ktr_task *waker = thread->waker;

	if (thread->woken_at < tracker->selector->from ||
	    !selects_cpu(tracker->selector, thread->woken_on) ||
	    (waker && !selects_task(tracker->selector, waker)))
		return;
	const struct track *source =
		waker && waker->pid ? track_of_thread(tracker, TRACK_STATE, waker, thread->woken_on)
				    : track_of_cpu(tracker, TRACK_IRQS, thread->woken_on);

	tracker_emit(tracker, &(struct track_row){ROW_ARROW, source, target, thread->woken_at,
						  running_from, thread->label});
}

static void draw(struct states *states, const struct ktr_interval *interval,
		 const struct drawn_thread *thread)
{
	struct tracker *tracker = states->tracker;
	struct track_row row = {
		ROW_SLICE,
		track_of_thread(tracker, TRACK_STATE, interval->task, interval->cpu),
		.start = interval->start_ns,
		.end = interval->start_ns + interval->duration_ns,
		.state = interval->state,
	};

	if (interval->state == KTR_RUNNING) {
		tracker_emit(tracker,
			     &(struct track_row){ROW_SLICE,
						 track_of_cpu(tracker, TRACK_CPU, interval->cpu),
						 NULL, row.start, row.end, thread->label,
						 .other_pid = interval->task->pid});
		row.name = "Running";
		row.place = cpu_name(states, interval->cpu);
	} else if (interval->state == KTR_RUNNABLE) {
		row.name = interval->is_preemption ? "Runnable (preempted)" : "Runnable";
		row.place =
			interval->is_preemption ? tracker_place_of(tracker, interval->stack) : NULL;
		row.stack =
			interval->is_preemption ? tracker_stack(tracker, interval->stack) : NULL;
	} else {
		row.name = sleep_name(states, interval->sleep_state);
		row.place = tracker_place_of(tracker, interval->stack);
		row.waker = interval->waker ? thread_of(tracker, interval->waker)->label
					    : interval->waker_irq;
		row.other_pid = interval->waker ? interval->waker->pid : 0;
		row.stack = tracker_stack(tracker, interval->stack);
		row.waker_stack = tracker_stack(tracker, interval->waker_stack);
	}
	tracker_emit(tracker, &row);
	if (interval->state == KTR_RUNNING && thread->is_woken && tracker->sink->wants_details)
		draw_arrow(tracker, thread, row.track, interval->start_ns);
}

static void on_interval(void *context, const struct ktr_interval *interval)
{
	struct states *states = context;
	struct tracker *tracker = states->tracker;

	if (!interval->task->pid)
		return;
	struct drawn_thread *thread = thread_of(tracker, interval->task);

	tracker->unknown += interval->is_selected && !interval->is_known;
	if (interval->is_selected && interval->is_known &&
	    interval->duration_ns >= tracker->model->options.min_ns)
		draw(states, interval, thread);
	thread->is_woken =
		interval->state == KTR_RUNNABLE && interval->is_known && !interval->is_preemption;
	if (thread->is_woken)
		thread->waker =
			timeline_waker(interval->task, &thread->woken_at, &thread->woken_on);
}

static void retire(void *context, struct ktr_task *task)
{
	struct tracker *tracker = context;

	arena_release(tracker->arena, map_remove(tracker->threads, task->number),
		      sizeof(struct drawn_thread));
}

void track_states(struct tracker *tracker)
{
	struct arena *arena = tracker->arena;
	struct states *states = arena_new(arena, struct states);

	*states = (struct states){tracker, arena_map(arena), arena_map(arena)};
	stacks_start(tracker->model);
	if (tracker->sink->wants_stacks)
		timeline_keep_waker_stacks(tracker->model);
	timeline_listen(tracker->model, KTR_ALL_STATES, on_interval, states);
	model_at_retirement(tracker->model, retire, tracker);
}
