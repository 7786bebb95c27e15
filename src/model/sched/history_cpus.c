/* The past of each CPU: who had it, whether that could have been preempted, and what was stolen. */
#include "model/recorded.h"
#include "model/sched/history_state.h"

#define LEAVES_IDLE UINT32_MAX

/* One that will make the CPU switch has been asked for, or is this very event. */
static bool shows_switch_due(const struct history *history, const struct ktr_event *event)
{
	const struct format *format = event->item.format;

	return flags_of_record(format, &event->item.record) & FLAG_NEED_RESCHED ||
	       format == history->switches || map_get(history->reschedules, format->id);
}

/* The stack at a switch comes after it. It tells where the wait for that switch ended. */
static void note_where_held(struct trail *cpu)
{
	const struct ktr_task *held_it = take(cpu->held_by);
	const struct schedule *schedule = schedule_if_any(held_it);

	if (!schedule || schedule->left.ts != cpu->since)
		return;
	for (uint32_t i = cpu->past.count; i--;) {
		struct activity *is = &past_at(&cpu->past, i)->is;

		if (is->other != held_it || is->stack || (!is->is_switch_due && !is->irq))
			return;
		is->stack = schedule->left.stack;
	}
}

/* `event` is NULL if none of the CPU's own ends the stretch. */
struct trail *history_settle_cpu(struct history *history, uint32_t cpu,
				 const struct ktr_event *event)
{
	struct trail *trail = history_trail_at(history, history->cpus, cpu);
	struct activity is = {CAUSE_RUNNING, .other = trail->current};

	if (trail->held_by && history->model->now > trail->since)
		note_where_held(trail);
	if (!history->options.sees_all_tasks) {
		is = doubtful(DOUBT_HIDDEN);
	} else if (!model_cpu_intact_since(history->model, cpu, trail->confirmed)) {
		is = doubtful(DOUBT_LOST);
		trail->idle_state = 0;
	} else if (!trail->current) {
		is = doubtful(DOUBT_UNSEEN);
	} else if (!history_find_interrupt(history, trail->current, cpu, &is)) {
		is.priority = timeline_priority(trail->current);
		is.idle_state = trail->current->pid ? 0 : trail->idle_state;
		is.is_switch_due = trail->current->pid && event && shows_switch_due(history, event);
		history_add_boost(history, trail->current, &is);
	}
	history_extend(history, trail, is);
	return trail;
}

const struct past *history_of_cpu(struct model *model, uint32_t cpu)
{
	return &history_settle_cpu(model->history, cpu, NULL)->past;
}

static void on_idle(void *context, const struct ktr_event *event)
{
	struct history *history = event->model->history;
	uint32_t state = number_in(event, context);

	history_trail_at(history, history->cpus, event->item.cpu)->idle_state =
		state == LEAVES_IDLE ? 0 : MIN(state, UINT8_MAX - 1) + 1;
}

static void on_switch(void *context, const struct ktr_event *event)
{
	struct history *history = context;
	struct trail *cpu = history_trail_at(history, history->cpus, event->item.cpu);

	cpu->held_by =
		event->task->pid && cpu->current && is_real_time(timeline_priority(cpu->current))
			? event->task
			: NULL;
}

static uint64_t length_of(const struct stretch *stretch)
{
	return stretch ? stretch->end - stretch->start : 0;
}

/* The longest that is long enough; NULL if those that are were not all one task's running. */
static struct stretch *sole_room_for(const struct past *past, uint64_t from, uint64_t to,
				     uint64_t ns)
{
	struct stretch *longest = NULL;

	for (uint32_t i = past_find(past, from); i < past->count && past_at(past, i)->start < to;
	     i++) {
		struct stretch *stretch = past_at(past, i);

		if (length_of(stretch) < ns)
			continue;
		if (stretch->is.cause != CAUSE_RUNNING ||
		    (longest && longest->is.other != stretch->is.other))
			return NULL;
		longest = length_of(stretch) > length_of(longest) ? stretch : longest;
	}
	return longest;
}

/* Each tick gives the sum so far. Stolen time has no events, so it lies within a long stretch. */
static void on_steal(void *context, const struct ktr_event *event)
{
	struct history *history = event->model->history;
	struct trail *cpu = history_trail_at(history, history->cpus, event->item.cpu);
	struct steal before = cpu->steal;

	cpu->steal = (struct steal){event->model->now, number_in(event, context)};
	history->has_steal = true;
	if (!before.ts || cpu->steal.sum_ns <= before.sum_ns || !cpu->past.count ||
	    past_at(&cpu->past, 0)->start > before.ts)
		return;
	uint64_t ns = cpu->steal.sum_ns - before.sum_ns;
	struct stretch *turn = sole_room_for(&cpu->past, before.ts, cpu->steal.ts, ns);

	if (!turn || !turn->is.other->pid)
		return;
	const struct trail *task = map_get(history->tasks, (uintptr_t)turn->is.other);
	struct stretch *run = task ? sole_room_for(&task->past, turn->start, turn->end, ns) : NULL;

	turn->stolen_ns = MIN(turn->stolen_ns + ns, length_of(turn));
	if (run)
		run->stolen_ns = MIN(run->stolen_ns + ns, length_of(run));
}

void history_start_cpus(struct history *history)
{
	struct model *model = history->model;
	const struct format *idle = model_format(model, "power:cpu_idle");
	const struct format *steal = needed_probe(model->meta, "steal_time");

	history->switches = model_format(model, "sched:sched_switch");
	history->reschedules = arena_map(model->arena);
	array_each (format, &model->meta->catalog.formats)
		if (patterns_match(model->meta, *format,
				   "reschedule_entry,call_function*_entry,ipi:ipi_entry"))
			arena_require(model->arena,
				      map_put(history->reschedules, (*format)->id, history));
	model_listen(model, history->switches, on_switch, history);
	model_listen(model, idle, on_idle, (void *)format_field(idle, "state"));
	model_listen(model, steal, on_steal, (void *)format_field(steal, "sum"));
}
