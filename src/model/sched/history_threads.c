/* What the kernel's own events say that a thread is in the middle of. */
#include "model/block/block.h"
#include "model/sched/history_state.h"
#include "model/stacks/stacks.h"

struct note {
	enum stall stall;
	const struct field *first, *second, *third;
};

static struct trail *trail_in(const struct ktr_event *event)
{
	return history_trail_of(event->model->history, event->task);
}

static void on_stall(void *context, const struct ktr_event *event)
{
	trail_in(event)->stall = ((const struct note *)context)->stall;
	trail_in(event)->stalled_at = event->model->now;
}

static void on_work(void *context, const struct ktr_event *event)
{
	const struct note *note = context;

	trail_in(event)->work =
		note->first ? kernel_function_at(event->model, number_in(event, note->first))
			    : NULL;
	trail_in(event)->work_began = event->model->now;
}

/* It comes just before the pause. */
static void on_dirty_limit(void *context, const struct ktr_event *event)
{
	const struct note *note = context;

	if ((int64_t)number_in(event, note->first) > 0)
		trail_in(event)->dirtied =
			block_device_name(event->model, text_in(event, note->second));
}

static void on_boost(void *context, const struct ktr_event *event)
{
	const struct note *note = context;
	struct history *history = event->model->history;
	const struct ktr_task *task = task_in(event, note->first);
	struct trail *trail = history_trail_of(history, task);
	struct boost *boost = &trail->boost;

	history_settle_task(history, task, trail);
	if (trail->is_running)
		history_settle_cpu(history, trail->cpu, NULL);
	if (!boost->ts || boost->priority >= boost->own ||
	    !model_intact_since(event->model, boost->ts))
		boost->own = (int32_t)number_in(event, note->second);
	boost->priority = (int32_t)number_in(event, note->third);
	boost->ts = event->model->now;
}

void history_add_boost(const struct history *history, const struct ktr_task *task,
		       struct activity *is)
{
	const struct trail *trail = map_get(history->tasks, (uintptr_t)task);
	const struct schedule *schedule = schedule_if_any(task);

	if (!trail || !trail->boost.ts || !schedule ||
	    !model_intact_since(history->model, trail->boost.ts))
		return;
	is->is_boosted = trail->boost.priority < trail->boost.own;
	is->own_priority = is->is_boosted ? (int16_t)trail->boost.own : 0;
	/* The timeline learns priorities only at switches. */
	if (is->is_boosted || trail->boost.ts >= schedule->since)
		is->priority = trail->boost.priority;
}

void history_add_notes(const struct history *history, const struct ktr_task *task,
		       const struct trail *trail, struct activity *is)
{
	const struct model *model = history->model;

	if (trail->stall && is->cause != CAUSE_RUNQUEUE &&
	    model_intact_since(model, trail->stalled_at))
		is->stall = trail->stall;
	if (trail->work && !is->function && model_intact_since(model, trail->work_began))
		is->function = trail->work;
	if (trail->dirtied && is->cause == CAUSE_BLOCKED && !is->awaited) {
		is->awaited = AWAITS_WRITEBACK;
		is->object = trail->dirtied;
	}
	if (trail->boost.ts)
		history_add_boost(history, task, is);
}

void history_start_threads(struct history *history)
{
	static const struct {
		const char *name;
		event_handler *handle;
		enum stall stall;
		const char *fields[3];
	} events[] = {
		{"vmscan:mm_vmscan_direct_reclaim_begin", on_stall, STALL_RECLAIM},
		{"vmscan:mm_vmscan_direct_reclaim_end", on_stall},
		{"vmscan:mm_vmscan_node_reclaim_begin", on_stall, STALL_RECLAIM},
		{"vmscan:mm_vmscan_node_reclaim_end", on_stall},
		{"vmscan:mm_vmscan_memcg_reclaim_begin", on_stall, STALL_CGROUP_RECLAIM},
		{"vmscan:mm_vmscan_memcg_reclaim_end", on_stall},
		{"compaction:mm_compaction_begin", on_stall, STALL_COMPACTION},
		{"compaction:mm_compaction_end", on_stall},
		{"workqueue:workqueue_execute_start", on_work, .fields = {"function"}},
		{"workqueue:workqueue_execute_end", on_work},
		{"writeback:balance_dirty_pages", on_dirty_limit, .fields = {"pause", "bdi"}},
		{"sched:sched_pi_setprio", on_boost, .fields = {"pid", "oldprio", "newprio"}},
	};
	struct model *model = history->model;

	for (size_t i = 0; i < COUNT_OF(events); i++) {
		const struct format *format = model_format(model, events[i].name);
		struct note *note = arena_new(model->arena, struct note);

		*note = (struct note){events[i].stall,
				      format_field(format, events[i].fields[0] ?: ""),
				      format_field(format, events[i].fields[1] ?: ""),
				      format_field(format, events[i].fields[2] ?: "")};
		model_listen(model, format, events[i].handle, note);
	}
}
