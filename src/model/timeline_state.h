/* The timeline's state, shared by the files that keep it and answer questions about it. */
#pragma once

#include "model/task_states.h"
#include "model/timeline.h"

#define RECENT_WAITS 4
#define CPU_HISTORY 4096
#define NO_CPU UINT32_MAX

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
	const struct ktr_task *waker;
	const char *irq;
};

struct schedule {
	enum phase phase;
	bool is_followed; /* known to pass the pid filter */
	bool is_newborn;
	bool has_migrated;
	uint32_t cpu;
	int32_t priority;
	uint64_t since;      /* of the phase */
	struct opening left; /* the switch out, with its stack */
	const char *sleep_state;
	struct wakeup wakeup;
	struct ktr_split clock;
	struct recent_wait {
		uint64_t start, end;
		uint32_t cpu;
	} recent[RECENT_WAITS];
	uint32_t wait_count;
	uint32_t moved_from; /* its latest migration */
	uint64_t moved_at;
};

struct cpu {
	uint64_t turns;
	struct turn {
		const struct ktr_task *task;
		uint64_t start;
		int32_t priority;
	} history[CPU_HISTORY];
};

struct interval_listener {
	interval_handler *handle;
	void *context;
};

struct timeline {
	struct model *model;
	ARRAY(struct interval_listener) listeners;
	struct audience *wakeups, *runqueues, *offcpus;
	const struct field *prev_state, *prev_priority, *next_pid, *next_priority, *moved_pid,
		*moved_from;
	struct task_states states;
	struct map *departures, *cpus;
	bool is_filtered; /* a pid filter hides other tasks */
	struct map *filter_pids;
	bool is_recorded; /* sched_switch was on, although it may not have fired yet */
	bool saw_waking;
	uint64_t switches, broken_chains;
};

struct schedule *schedule_of(struct model *model, struct ktr_task *task);
/* Whether the task passes the recording's pid filter, so that all its switches show. */
bool is_followed(const struct timeline *timeline, const struct ktr_task *task);
