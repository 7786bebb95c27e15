/*
 * Turns a phase that ends into intervals and spans. It is inline, since every switch ends two, and
 * is compiled once more for `is_plain`: nothing is lost, cut, left out or unseen.
 */
#pragma once

#include "model/sched/timeline_state.h"

/* False if nothing of it lies in the window. */
bool interval_cut_to_window(const struct timeline *timeline, struct ktr_interval *interval,
			    uint64_t start, uint64_t end);

/* `interval` has its own details; it lasts from `start` to `end`. */
static ALWAYS_INLINE void emit_interval(const struct timeline *timeline, enum ktr_state state,
					struct ktr_interval *interval, uint64_t start, uint64_t end,
					bool is_plain)
{
	const struct interval_listener *listener = timeline->listeners[state].items;

	interval->state = state;
	if (is_plain) {
		interval->start_ns = start;
		interval->duration_ns = end - start;
		interval->is_selected = true;
	} else if (!interval_cut_to_window(timeline, interval, start, end)) {
		return;
	}
	for (size_t left = timeline->listeners[state].count; left; left--, listener++)
		listener->handle(listener->context, interval);
}

static ALWAYS_INLINE void emit_run(const struct timeline *timeline, struct ktr_interval interval,
				   uint64_t start, bool is_plain)
{
	if (timeline->listeners[KTR_RUNNING].count)
		emit_interval(timeline, KTR_RUNNING, &interval, start, timeline->model->now,
			      is_plain);
}

/* `is_whole` is false if the task has since been seen in a way that cannot follow. */
static ALWAYS_INLINE void emit_sleep(const struct timeline *timeline, const struct ktr_task *task,
				     const struct schedule *schedule, bool is_whole, bool goes_on,
				     bool is_plain)
{
	const struct model *model = timeline->model;
	bool was_seen = is_plain || schedule->left.is_open;
	bool was_woken = is_plain || schedule->phase == PHASE_WOKEN;
	bool is_described = was_seen || was_found_asleep(schedule);
	uint64_t start = was_seen ? schedule->left.ts : model->stream->start;

	if ((!is_plain && schedule->is_newborn) || !timeline->listeners[KTR_BLOCKED].count)
		return;
	struct ktr_interval interval = {
		.task = task,
		.cpu = is_described ? schedule->left.cpu : schedule->wakeup.opening.cpu,
		.is_known =
			is_plain || (is_whole && (was_woken ? schedule->is_sleep_known
							    : model_intact_since(model, start))),
		.open_at_start = !was_seen,
		.open_at_end = goes_on && !was_woken,
		.sleep_state = is_described ? schedule->sleep_state : "?",
		.stack = is_described ? schedule->left.stack : NULL,
		.is_stack_estimated = is_described && task->thread->is_stack_estimated,
		.waker = was_woken ? schedule->wakeup.waker : NULL,
		.waker_irq = was_woken ? schedule->wakeup.irq : NULL,
		.waker_stack = unlikely(timeline->keeps_waker_stacks) && was_woken
				       ? waker_stack_of(task)
				       : NULL,
	};

	emit_interval(timeline, KTR_BLOCKED, &interval, start,
		      was_woken ? schedule->since : model->now, is_plain);
}

static ALWAYS_INLINE void emit_wait(const struct timeline *timeline, const struct ktr_task *task,
				    const struct schedule *schedule, bool is_whole,
				    const struct ktr_event *switch_in, bool is_plain)
{
	bool was_woken = schedule->phase == PHASE_WOKEN;

	if (!timeline->listeners[KTR_RUNNABLE].count)
		return;
	struct ktr_interval interval = {
		.task = task,
		.cpu = switch_in   ? switch_in->item.cpu
		       : was_woken ? schedule->wakeup.opening.cpu
				   : schedule->cpu,
		.is_known = is_whole && model_intact_since(timeline->model, schedule->since),
		.open_at_end = !switch_in,
		.is_preemption = !was_woken,
		.stack = schedule->left.is_open ? schedule->left.stack : NULL,
		.is_stack_estimated = schedule->left.is_open && task->thread->is_stack_estimated,
	};

	emit_interval(timeline, KTR_RUNNABLE, &interval, schedule->since, timeline->model->now,
		      is_plain);
}

/* Gives out the time off the CPU only when it is over, by when its stack has arrived. */
static ALWAYS_INLINE void emit_absence(const struct timeline *timeline, const struct ktr_task *task,
				       const struct schedule *schedule, bool is_whole,
				       const struct ktr_event *switch_in, bool is_plain)
{
	if (schedule->phase == PHASE_WOKEN || (!is_plain && schedule->phase == PHASE_ASLEEP))
		emit_sleep(timeline, task, schedule, is_whole, !switch_in, is_plain);
	if (is_plain || is_runnable(schedule->phase))
		emit_wait(timeline, task, schedule, is_whole, switch_in, is_plain);
}

/* As emit_span(), without its short cut. */
void emit_any_span(const struct timeline *timeline, struct audience *audience,
		   struct opening opening, struct ktr_task *task,
		   const struct ktr_event *switch_in);

static ALWAYS_INLINE void emit_span(const struct timeline *timeline, struct audience *audience,
				    const struct opening *opening, struct ktr_task *task,
				    const struct ktr_event *switch_in, bool is_plain)
{
	if (!audience->listeners.count)
		return;
	if (!is_plain) {
		emit_any_span(timeline, audience, *opening, task, switch_in);
		return;
	}
	audience->plain.stack = opening->stack;
	span_hand_over_plain(audience, task, switch_in->item.cpu, opening->ts,
			     timeline->model->now - opening->ts);
}

static ALWAYS_INLINE void emit_spans(const struct timeline *timeline, struct ktr_task *task,
				     const struct schedule *schedule,
				     const struct ktr_event *switch_in, bool is_plain)
{
	const struct opening *wakeup = &schedule->wakeup.opening;

	if (schedule->phase == PHASE_WOKEN) {
		emit_span(timeline, timeline->runqueues, wakeup, task, switch_in, is_plain);
		emit_span(timeline, timeline->wakeups, wakeup, task, switch_in, is_plain);
	} else if (is_plain || schedule->phase == PHASE_PREEMPTED) {
		emit_span(timeline, timeline->runqueues, &schedule->left, task, switch_in,
			  is_plain);
	}
	if (is_plain || !schedule->is_newborn)
		emit_span(timeline, timeline->offcpus, &schedule->left, task, switch_in, is_plain);
}

/* A task's phase ends without the switch that would end it. */
void emit_open_phase(const struct timeline *timeline, struct ktr_task *task, bool is_whole);
