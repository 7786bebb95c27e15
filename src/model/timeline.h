/* Each thread's state at each moment: running, runnable or blocked. */
#pragma once

#include "model/spans.h"

typedef void interval_handler(void *context, const struct ktr_interval *interval);

void timeline_listen(struct model *model, interval_handler *handle, void *context);

/* How long the task has been interrupted, runnable and asleep so far. `running_ns` stays 0. */
struct ktr_split timeline_clock(struct model *model, const struct ktr_task *task);
void timeline_charge_irq(struct model *model, struct ktr_task *task, uint64_t ns);
/* Whether the trace would show all of this task's context switches. */
bool timeline_follows(struct model *model, const struct ktr_task *task);
bool timeline_sees_all(const struct model *model);

/* As of its latest switch; KTR_NO_PRIORITY if it has had none. */
int32_t timeline_priority(const struct ktr_task *task);
/* UINT64_MAX while it lives. */
uint64_t timeline_exit_time(const struct ktr_task *task);
/* Where it last left the CPU, if that was after `since`. */
const struct ktr_stack *timeline_sleep_stack(const struct ktr_task *task, uint64_t since);
/* How long its latest waits for a CPU have been since then, and mostly behind whom. */
uint64_t timeline_runnable_since(const struct model *model, const struct ktr_task *task,
				 uint64_t since, const struct ktr_task **behind);
/* In the handler of a wait that a wakeup began: its time, CPU and task (NULL for an interrupt). */
const struct ktr_task *timeline_waker(const struct ktr_task *task, uint64_t *ts, uint32_t *cpu);
/* As ktr_wait_shares(). */
size_t timeline_wait_shares(struct model *model, const struct ktr_span *wait,
			    struct ktr_share *shares, size_t most);
