/* The history's state, shared by the files that keep it. */
#pragma once

#include "model/irqs.h"
#include "model/sched/history.h"
#include "model/sched/timeline_state.h"

struct completion {
	uint64_t ts, sector, bytes;
	const char *device, *direction;
};

/* Of a task, or of a CPU. */
struct trail {
	struct past past, samples;
	uint64_t since;     /* where its past ends */
	uint64_t confirmed; /* when an event last showed its state */
	bool is_running;    /* after a loss, its own events know better than the timeline */
	uint64_t uninterrupted_until;   /* its latest event outside a hard interrupt */
	uint32_t cpu;                   /* where it runs */
	const struct ktr_task *current; /* of a CPU */
	struct completion io;           /* the latest */
};

struct history {
	struct model *model;
	struct history_options options;
	struct past_budget budget;
	struct map *tasks, *cpus;
	/* Of tasks that have retired, in that order, from `first_retired` on. */
	ARRAY(const struct ktr_task *) retired;
	size_t first_retired;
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

/* Watches the timeline. */
void history_on_change(void *context, const struct ktr_event *event, const struct ktr_task *task,
		       enum change change, const struct wakeup *wakeup);
