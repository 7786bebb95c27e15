/* Turns a phase that ends into intervals and spans. It is inline, since every switch ends two. */
#pragma once

#include "model/timeline_state.h"

/* False if nothing of it lies in the window. */
bool interval_cut_to_window(const struct timeline *timeline, struct ktr_interval *interval,
			    uint64_t start, uint64_t end);

/* `interval` has its own details; it lasts from `start` to `end`. */
static ALWAYS_INLINE void emit_interval(const struct timeline *timeline,
					struct ktr_interval *interval, uint64_t start, uint64_t end)
{
	const struct interval_listener *listener = timeline->listeners[interval->state].items;
	size_t count = timeline->listeners[interval->state].count;

	if (likely(timeline->model->selects_all && start >= timeline->cut_at)) {
		interval->start_ns = start;
		interval->duration_ns = interval->is_known ? end - start : 0;
		interval->is_selected = true;
	} else if (!interval_cut_to_window(timeline, interval, start, end)) {
		return;
	}
	for (; count; count--, listener++)
		listener->handle(listener->context, interval);
}

static ALWAYS_INLINE void emit_run(const struct timeline *timeline, struct ktr_interval interval,
				   uint64_t start)
{
	interval.state = KTR_RUNNING;
	if (timeline->listeners[KTR_RUNNING].count)
		emit_interval(timeline, &interval, start, timeline->model->now);
}

/* `is_whole` is false if the task has since been seen in a way that cannot follow. */
static ALWAYS_INLINE void emit_sleep(const struct timeline *timeline, const struct ktr_task *task,
				     const struct schedule *schedule, bool is_whole, bool goes_on)
{
	const struct model *model = timeline->model;
	bool was_seen = schedule->left.is_open, was_woken = schedule->phase == PHASE_WOKEN;
	uint64_t start = was_seen ? schedule->left.ts : model->stream->start;

	if (schedule->is_newborn || !timeline->listeners[KTR_BLOCKED].count)
		return;
	struct ktr_interval interval = {
		.task = task,
		.state = KTR_BLOCKED,
		.cpu = was_seen ? schedule->left.cpu : schedule->wakeup.opening.cpu,
		.is_known = is_whole && (was_woken ? schedule->is_sleep_known
						   : model_intact_since(model, start)),
		.open_at_start = !was_seen,
		.open_at_end = goes_on && !was_woken,
		.sleep_state = was_seen ? schedule->sleep_state : "?",
		.stack = was_seen ? schedule->left.stack : NULL,
		.waker = was_woken ? schedule->wakeup.waker : NULL,
		.waker_irq = was_woken ? schedule->wakeup.irq : NULL,
	};

	emit_interval(timeline, &interval, start, was_woken ? schedule->since : model->now);
}

static ALWAYS_INLINE void emit_wait(const struct timeline *timeline, const struct ktr_task *task,
				    const struct schedule *schedule, bool is_whole,
				    const struct ktr_event *switch_in)
{
	bool was_woken = schedule->phase == PHASE_WOKEN;

	if (!timeline->listeners[KTR_RUNNABLE].count)
		return;
	struct ktr_interval interval = {
		.task = task,
		.state = KTR_RUNNABLE,
		.cpu = switch_in   ? switch_in->item.cpu
		       : was_woken ? schedule->wakeup.opening.cpu
				   : schedule->cpu,
		.is_known = is_whole && model_intact_since(timeline->model, schedule->since),
		.open_at_end = !switch_in,
		.is_preemption = !was_woken,
		.stack = schedule->left.is_open ? schedule->left.stack : NULL,
	};

	emit_interval(timeline, &interval, schedule->since, timeline->model->now);
}

/* Gives out the time off the CPU only when it is over, by when its stack has arrived. */
static ALWAYS_INLINE void emit_absence(const struct timeline *timeline, const struct ktr_task *task,
				       const struct schedule *schedule, bool is_whole,
				       const struct ktr_event *switch_in)
{
	if (schedule->phase == PHASE_WOKEN || schedule->phase == PHASE_ASLEEP)
		emit_sleep(timeline, task, schedule, is_whole, !switch_in);
	if (is_runnable(schedule->phase))
		emit_wait(timeline, task, schedule, is_whole, switch_in);
}

/* As emit_span(), without its short cut. */
void emit_any_span(const struct timeline *timeline, struct audience *audience,
		   struct opening opening, struct ktr_task *task,
		   const struct ktr_event *switch_in);

static ALWAYS_INLINE void emit_span(const struct timeline *timeline, struct audience *audience,
				    const struct opening *opening, struct ktr_task *task,
				    const struct ktr_event *switch_in)
{
	const struct model *model = timeline->model;

	if (!audience->listeners.count)
		return;
	if (unlikely(!switch_in || !opening->is_open || !model->selects_all ||
		     !model_intact_since(model, opening->ts))) {
		emit_any_span(timeline, audience, *opening, task, switch_in);
		return;
	}
	span_hand_over(audience, &(struct ktr_span){audience->kind, audience->kind, audience->kind,
						    task, switch_in->item.cpu, true, opening->ts,
						    model->now - opening->ts, opening->stack});
}

static ALWAYS_INLINE void emit_spans(const struct timeline *timeline, struct ktr_task *task,
				     const struct schedule *schedule,
				     const struct ktr_event *switch_in)
{
	if (schedule->phase == PHASE_WOKEN) {
		emit_span(timeline, timeline->runqueues, &schedule->wakeup.opening, task,
			  switch_in);
		emit_span(timeline, timeline->wakeups, &schedule->wakeup.opening, task, switch_in);
	} else if (schedule->phase == PHASE_PREEMPTED) {
		emit_span(timeline, timeline->runqueues, &schedule->left, task, switch_in);
	}
	if (!schedule->is_newborn)
		emit_span(timeline, timeline->offcpus, &schedule->left, task, switch_in);
}

/* A task's phase ends without the switch that would end it. */
void emit_open_intervals(const struct timeline *timeline, const struct ktr_task *task,
			 bool is_whole);
void emit_open_phase(const struct timeline *timeline, struct ktr_task *task, bool is_whole);
