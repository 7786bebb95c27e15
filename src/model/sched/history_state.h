/* The history's state, shared by the files that keep it. */
#pragma once

#include "model/irqs.h"
#include "model/sched/history.h"
#include "model/sched/timeline_state.h"

struct completion {
	uint64_t ts, sector, bytes;
	const char *device, *direction;
};

/* The latest change of a task's priority by inheritance. */
struct boost {
	uint64_t ts;
	int32_t priority, own;
};

/* What the hypervisor had taken from a CPU at its latest tick. */
struct steal {
	uint64_t ts, sum_ns;
};

/* Of a task, or of a CPU. */
struct trail {
	struct past past, samples;
	uint64_t since;     /* where its past ends */
	uint64_t confirmed; /* when an event last showed its state */
	bool is_running;    /* after a loss, its own events know better than the timeline */
	uint64_t uninterrupted_until; /* its latest event outside a hard interrupt */
	uint32_t cpu;                 /* where it runs */
	struct completion io;         /* the latest */

	/* Of a task. */
	enum stall stall;
	const struct ktr_function *work; /* that a worker is running */
	uint64_t stalled_at, work_began;
	const char *dirtied; /* the device that it is about to pause for */
	struct boost boost;
	bool has_left_queue; /* for its cgroup's quota, since it last came to a CPU */

	/* Of a CPU. */
	const struct ktr_task *current;
	const struct ktr_task *held_by; /* has just given way to a real-time task */
	uint8_t idle_state;
	struct steal steal;
};

struct history {
	struct model *model;
	struct history_options options;
	struct past_budget budget;
	struct map *tasks, *cpus;
	/* Of tasks that have retired, in that order, from `first_retired` on. */
	ARRAY(const struct ktr_task *) retired;
	size_t first_retired;
	const struct format *switches;
	struct map *reschedules; /* the ids of the interrupts that bring a CPU a woken task */
	struct throttles *throttles;
	bool keeps_cgroups, has_steal;
	bool throttles_by_task; /* each runs on until it returns to user space, and then leaves */
};

static inline enum phase phase_of(const struct ktr_task *task)
{
	const struct schedule *schedule = schedule_if_any(task);

	return schedule ? schedule->phase : PHASE_UNSEEN;
}

static inline struct activity doubtful(enum doubt doubt)
{
	return (struct activity){CAUSE_UNKNOWN, doubt};
}

struct trail *history_trail_at(struct history *history, struct map *trails, uint64_t key);
struct trail *history_trail_of(struct history *history, const struct ktr_task *task);
/* Returns the stretch that now ends the past, or NULL if there is none. */
struct stretch *history_extend(struct history *history, struct trail *trail, struct activity is);
bool history_is_stale(const struct model *model, const struct trail *trail);
bool history_find_interrupt(const struct history *history, const struct ktr_task *task,
			    uint32_t cpu, struct activity *is);
struct activity history_activity_of(const struct history *history, const struct ktr_task *task,
				    const struct trail *trail);
void history_settle_task(struct history *history, const struct ktr_task *task, struct trail *trail);

struct trail *history_settle_cpu(struct history *history, uint32_t cpu,
				 const struct ktr_event *event);
void history_add_boost(const struct history *history, const struct ktr_task *task,
		       struct activity *is);
/* Adds a stall, a work item, a pause for dirty pages and a boost. */
void history_add_notes(const struct history *history, const struct ktr_task *task,
		       const struct trail *trail, struct activity *is);

/* These come after the timeline, and so see each switch once it is made. */
void history_start_cpus(struct history *history);
void history_start_threads(struct history *history);
void throttles_start(struct history *history);

/* A task of that cgroup gets the CPU, so no quota holds it back there. */
void throttles_note_turn(struct throttles *throttles, const char *cgroup, uint32_t cpu);

/* Watches the timeline. */
void history_on_change(void *context, const struct ktr_event *event, const struct ktr_task *task,
		       enum change change, const struct wakeup *wakeup);
