/* Each thread's state at each moment: running, runnable or blocked. */
#pragma once

#include "model/spans.h"

typedef void interval_handler(void *context, const struct ktr_interval *interval);

/* `states` is a set of KTR_STATE_BIT(). */
void timeline_listen(struct model *model, unsigned states, interval_handler *handle, void *context);
/* Gives each sleep's interval the stack of its waker. */
void timeline_keep_waker_stacks(struct model *model);
/* Gives out the intervals that are open now. When they end, they come with only their rest. */
void timeline_cut(struct model *model);
/* Brings the trace's list of the tasks that pass the pid filter up to date, for another model. */
void timeline_hand_over(struct model *model);

/* How long the task has been interrupted, runnable and asleep so far. `running_ns` stays 0. */
struct ktr_split timeline_clock(struct model *model, const struct ktr_task *task);
void timeline_charge_irq(struct model *model, struct ktr_task *task, uint64_t ns);
/* Whether the trace would show all of this task's context switches. */
bool timeline_follows(struct model *model, const struct ktr_task *task);
bool timeline_sees_all(const struct model *model);
/* Whether it shows the task as running, runnable or asleep. */
bool timeline_sees_life_of(const struct ktr_task *task);

#define FIRST_ORDINARY_PRIORITY 100

/* Deadline tasks, at -1, count too. */
static inline bool is_real_time(int32_t priority)
{
	return priority != KTR_NO_PRIORITY && priority < FIRST_ORDINARY_PRIORITY;
}

/* As of its latest switch; KTR_NO_PRIORITY if it has had none, or has retired. */
int32_t timeline_priority(const struct ktr_task *task);
/* UINT64_MAX while it lives, and once it has retired. */
uint64_t timeline_exit_time(const struct ktr_task *task);
/* Where it last left the CPU, if that was after `since`. */
const struct ktr_stack *timeline_sleep_stack(const struct ktr_task *task, uint64_t since);
/* In the handler of a wait that a wakeup began: its time, CPU and task (NULL for an interrupt). */
const struct ktr_task *timeline_waker(const struct ktr_task *task, uint64_t *ts, uint32_t *cpu);
