/* The timeline's state, shared by the files that keep it and answer questions about it. */
#pragma once

#include "model/sched/rivals.h"
#include "model/sched/task_states.h"
#include "model/sched/timeline.h"

#define NO_CPU UINT32_MAX
#define FEWEST_TURNS_KEPT 4096
#define STATES (KTR_BLOCKED + 1)

enum phase {
	PHASE_UNSEEN,
	PHASE_RUNNING,
	PHASE_ASLEEP,
	PHASE_WOKEN, /* runnable since a wakeup */
	PHASE_PREEMPTED,
	PHASE_DEAD,
};

struct wakeup {
	struct opening opening;
	const struct ktr_task *waker; /* NULL for an interrupt */
	const char *irq;
	const struct ktr_stack *stack; /* see waker_stack_of() */
};

struct schedule {
	enum phase phase;
	bool is_followed; /* known to pass the pid filter */
	bool is_newborn;
	bool has_migrated;
	bool is_sleep_known; /* the one that its wakeup ended */
	uint32_t cpu;        /* where it runs, or last ran */
	int32_t priority;
	uint64_t since;      /* of the phase */
	struct opening left; /* the switch out, with its stack */
	const char *sleep_state;
	struct wakeup wakeup;
	struct ktr_split clock;
	uint64_t unseen_until; /* before this, it may have run where events were lost */
	/* Of its latest wait for a CPU. A woken task's queue is unknown until it moves or runs. */
	uint32_t queue;
	uint64_t queued_at;
	struct legs legs;   /* before that queue */
	struct turns waits; /* each under its main rival, if they are kept */
};

struct cpu {
	struct ktr_task *current; /* NULL before its first switch */
	uint64_t since;
	int32_t priority;
	struct turns turns; /* before the current one */
};

struct rivals {
	int64_t room; /* for so many more turns, until some are forgotten */
	uint64_t forgot_at;
	bool keeps_waits;
	uint64_t steps_left;
	ARRAY(struct forgetting {
		forgetting_handler *handle;
		void *context;
	}) forgetting;
	struct time_marks marks;
	struct shares shares;
	/* The question that `shares` answers, if it is of rivals_of_task(). */
	struct asked {
		const struct ktr_task *task;
		uint64_t at, since;
	} asked;
};

/* What is about to happen to a task. */
enum change {
	CHANGE_LEAVES,
	CHANGE_ARRIVES,
	CHANGE_MOVES,
	CHANGE_BORN,
	CHANGE_WOKEN,
	CHANGE_WOKEN_AGAIN, /* without the switches that must have come between */
};

/* What a value of prev_state says. */
struct departure {
	uint32_t value;
	const char *state;
	enum phase phase;
};

struct interval_listener {
	interval_handler *handle;
	void *context;
};

/* Told of each change before it is made. `wakeup` is set for the last three kinds. */
struct watcher {
	void (*watch)(void *context, const struct ktr_event *event, const struct ktr_task *task,
		      enum change change, const struct wakeup *wakeup);
	void *context;
};

struct timeline {
	struct model *model;
	ARRAY(struct interval_listener) listeners[STATES];
	struct audience *wakeups, *runqueues, *offcpus;
	ARRAY(struct watcher) watchers;
	const struct field *prev_state, *prev_priority, *next_pid, *next_priority, *moved_pid,
		*moved_from, *moved_to;
	struct task_states states;
	struct departure departures[32]; /* the latest, by the value's lowest bit */
	ARRAY(struct cpu) cpus;
	struct rivals rivals;
	uint64_t cut_at;
	uint64_t plain_from; /* what began before this may have to be cut or left out */
	struct switch_layout {
		uint32_t size, prev_state, prev_priority, next_priority; /* for record_int() */
	} usual;
	bool is_filtered; /* a pid filter hides other tasks */
	struct map *filter_pids;
	bool is_recorded; /* sched_switch was on, although it may not have fired yet */
	bool is_thinned;  /* by a filter on its fields */
	bool has_irq_exits, saw_waking, keeps_waker_stacks;
	uint64_t switches, broken_chains;
};

static inline const struct schedule *schedule_if_any(const struct ktr_task *task)
{
	return task->thread ? task->thread->schedule : NULL;
}

static inline bool is_runnable(enum phase phase)
{
	return phase == PHASE_WOKEN || phase == PHASE_PREEMPTED;
}

/* A wakeup can overtake the switch out that it undoes. */
static inline bool is_woken_early(const struct schedule *schedule)
{
	return schedule->phase == PHASE_ASLEEP && schedule->wakeup.opening.is_open;
}

/* By a look from outside, before any switch of its own. `left` then has only its CPU and stack. */
static inline bool was_found_asleep(const struct schedule *schedule)
{
	return !schedule->left.task && schedule->sleep_state;
}

/* The CPU that a runnable task waits for, as far as is known. */
static inline uint32_t queue_of(const struct schedule *schedule)
{
	return schedule->queue != NO_CPU ? schedule->queue
	       : schedule->cpu != NO_CPU ? schedule->cpu
					 : schedule->wakeup.opening.cpu;
}

struct schedule *schedule_new(struct timeline *timeline, const struct ktr_task *task);

static inline struct schedule *schedule_of(struct timeline *timeline, const struct ktr_task *task)
{
	return likely(task->thread->schedule) ? task->thread->schedule
					      : schedule_new(timeline, task);
}

static inline void tell(const struct timeline *timeline, const struct ktr_event *event,
			const struct ktr_task *task, enum change change,
			const struct wakeup *wakeup)
{
	if (unlikely(timeline->watchers.count))
		array_each (watcher, &timeline->watchers)
			watcher->watch(watcher->context, event, task, change, wakeup);
}

static inline void join_queue(struct schedule *schedule, uint32_t queue, uint64_t now)
{
	schedule->queue = queue;
	schedule->queued_at = now;
	schedule->legs.count = 0;
}

/* Whether the task passes the recording's pid filter, so that all its switches show. */
bool is_followed(const struct timeline *timeline, const struct ktr_task *task);
void timeline_learn_recording(struct timeline *timeline, const struct format *sched_switch);
void wakeups_start(struct timeline *timeline);
void sleepers_start(struct timeline *timeline);

/* Sets `waker` or `irq`. */
void name_any_waker(const struct timeline *timeline, const struct ktr_event *event,
		    const struct ktr_task *woken, struct wakeup *wakeup);
/* Whether it is one of the kernel's threads that run softirqs or the handlers of interrupts. */
bool serves_interrupts(const struct ktr_task *task);
void await_waker_stack(const struct ktr_event *event, const struct ktr_task *woken);
/* Where the task's latest waker was, once that has arrived; else NULL. */
const struct ktr_stack *waker_stack_of(const struct ktr_task *woken);

/* A runnable task is about to run. */
void rivals_note_wait(struct timeline *timeline, struct schedule *schedule);
void rivals_forget(struct timeline *timeline);
