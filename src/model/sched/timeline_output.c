#include "model/sched/timeline_output.h"

bool interval_cut_to_window(const struct timeline *timeline, struct ktr_interval *interval,
			    uint64_t start, uint64_t end)
{
	const struct selector *selector = &timeline->model->stream->selector;
	uint64_t from = MAX(selector->from, timeline->cut_at);

	if (end < (interval->is_known ? from : selector->from) || start > selector->to)
		return false;
	interval->open_at_start |= start < from;
	interval->open_at_end |= end > selector->to;
	interval->start_ns = MAX(start, from);
	interval->duration_ns =
		interval->is_known ? MIN(end, selector->to) - interval->start_ns : 0;
	interval->is_selected =
		selects_task(selector, interval->task) && selects_cpu(selector, interval->cpu);
	return true;
}

void emit_any_span(const struct timeline *timeline, struct audience *audience,
		   struct opening opening, struct ktr_task *task, const struct ktr_event *switch_in)
{
	struct model *model = timeline->model;
	struct ktr_span span = {.name = audience->kind};
	bool has_both_ends = opening.is_open && switch_in;

	if (!opening.is_open && !switch_in)
		return;
	span_fill(model, &opening, switch_in, &span);
	span.is_paired |= has_both_ends && opening.ts > task->thread->schedule->unseen_until;
	span.task = task;
	span.cpu = switch_in ? switch_in->item.cpu : span.cpu;
	span_emit(model, audience, &opening, &span);
}

static void emit_open_run(const struct timeline *timeline, const struct ktr_task *task,
			  bool is_whole)
{
	const struct schedule *schedule = task->thread->schedule;
	const struct cpu *cpu = &timeline->cpus.items[schedule->cpu];
	/* Behind another tool's pid filter, a task may have left its CPU unseen. */
	bool would_show_end = timeline->is_filtered || timeline_sees_all(timeline->model);
	bool is_known = is_whole && would_show_end && cpu->current == task &&
			model_cpu_intact_since(timeline->model, schedule->cpu, schedule->since);

	emit_run(timeline,
		 (struct ktr_interval){task, .cpu = schedule->cpu, .is_known = is_known,
				       .open_at_end = true, .has_migrated = schedule->has_migrated},
		 schedule->since, false);
}

static void emit_open_intervals(const struct timeline *timeline, const struct ktr_task *task,
				bool is_whole)
{
	const struct schedule *schedule = task->thread->schedule;

	if (schedule->phase == PHASE_RUNNING)
		emit_open_run(timeline, task, is_whole);
	else if (task->pid)
		emit_absence(timeline, task, schedule, is_whole, NULL, false);
}

void emit_open_phase(const struct timeline *timeline, struct ktr_task *task, bool is_whole)
{
	const struct schedule *schedule = task->thread->schedule;

	emit_open_intervals(timeline, task, is_whole);
	if (task->pid && schedule->phase != PHASE_RUNNING && schedule->phase != PHASE_DEAD)
		emit_spans(timeline, task, schedule, NULL, false);
}

void timeline_cut(struct model *model)
{
	if (!model->timeline)
		return;
	array_each (thread, &model->threads)
		if ((*thread)->schedule)
			emit_open_intervals(model->timeline, (*thread)->task, true);
	model->timeline->cut_at = model->now;
	model->timeline->plain_from = MAX(model->timeline->plain_from, model->now);
}

void timeline_listen(struct model *model, unsigned states, interval_handler *handle, void *context)
{
	timeline_start(model);
	for (enum ktr_state state = 0; state < STATES; state++)
		if (states & KTR_STATE_BIT(state))
			*arena_push(model->arena, &model->timeline->listeners[state]) =
				(struct interval_listener){handle, context};
}
