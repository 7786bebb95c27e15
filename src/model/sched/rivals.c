#include "model/sched/rivals.h"

#include "base/sorted.h"
#include "model/sched/timeline_state.h"

/*
 * Naming the main rival of every wait takes a step for each turn in it, which with many tasks
 * waiting is the square of the trace. Past this allowance a wait still counts, behind nobody known.
 */
#define STEPS_AT_START (16 << 20)
#define STEPS_PER_WAIT 64

void rivals_before_forgetting(struct model *model, forgetting_handler *handle, void *context)
{
	timeline_start(model);
	*arena_push(model->arena, &model->timeline->rivals.forgetting) =
		(struct forgetting){handle, context};
}

void rivals_keep_waits(struct model *model)
{
	timeline_start(model);
	model->timeline->rivals.keeps_waits = true;
	model->timeline->rivals.steps_left = STEPS_AT_START;
}

static struct leg last_leg(const struct model *model, const struct schedule *schedule)
{
	return (struct leg){queue_of(schedule), schedule->queued_at, model->now};
}

void rivals_legs_of(const struct model *model, const struct ktr_task *task, struct arena *arena,
		    struct legs *legs)
{
	const struct schedule *schedule = schedule_if_any(task);

	if (!schedule || !is_runnable(schedule->phase))
		return;
	array_each (leg, &schedule->legs)
		*arena_push(arena, legs) = *leg;
	*arena_push(arena, legs) = last_leg(model, schedule);
}

static const struct cpu *cpu_if_any(const struct timeline *timeline, uint32_t number)
{
	return number < timeline->cpus.count ? &timeline->cpus.items[number] : NULL;
}

static void add_leg(struct timeline *timeline, struct leg leg)
{
	struct shares *shares = &timeline->rivals.shares;
	const struct cpu *cpu = cpu_if_any(timeline, leg.cpu);
	struct turn open = {.ns = leg.to};

	if (cpu && cpu->current) {
		bool is_known = model_cpu_intact_since(timeline->model, leg.cpu, cpu->since);

		shares_add_turns(shares, &cpu->turns, leg.from, leg.to);
		open = (struct turn){is_known ? cpu->current : NULL, cpu->since,
				     timeline->model->now - cpu->since, cpu->priority};
	}
	shares_add_turn(shares, &open, leg.from, leg.to);
}

static struct shares *start_asking(struct rivals *rivals)
{
	rivals->asked.task = NULL;
	shares_clear(&rivals->shares);
	return &rivals->shares;
}

const struct shares *rivals_in(struct model *model, const struct legs *legs)
{
	struct shares *shares = start_asking(&model->timeline->rivals);

	array_each (leg, legs)
		add_leg(model->timeline, *leg);
	shares_sort(shares);
	return shares;
}

const struct shares *rivals_in_leg(struct model *model, const struct ktr_task *task, struct leg leg)
{
	const struct schedule *schedule = schedule_if_any(task);

	if (!schedule)
		return NULL;
	bool has_arrived = schedule->phase == PHASE_RUNNING;
	bool is_leg = leg.from == schedule->queued_at &&
		      leg.to == (has_arrived ? schedule->since : model->now);

	if (has_arrived ? schedule->since < model->timeline->rivals.forgot_at
			: !is_runnable(schedule->phase))
		return NULL;
	array_each (earlier, &schedule->legs)
		is_leg |= earlier->from == leg.from && earlier->to == leg.to;
	return is_leg ? rivals_in(model, &(struct legs){&leg, 1}) : NULL;
}

static bool can_afford(struct timeline *timeline, const struct schedule *schedule, struct leg last)
{
	struct rivals *rivals = &timeline->rivals;
	uint64_t steps = 0;

	for (size_t i = 0; i <= schedule->legs.count; i++) {
		struct leg leg = i < schedule->legs.count ? schedule->legs.items[i] : last;
		const struct cpu *cpu = cpu_if_any(timeline, leg.cpu);

		steps += cpu ? turns_find(&cpu->turns, leg.to) - turns_find(&cpu->turns, leg.from)
			     : 0;
	}
	rivals->steps_left += STEPS_PER_WAIT;
	if (steps > rivals->steps_left)
		return false;
	rivals->steps_left -= steps;
	return true;
}

void rivals_note_wait(struct timeline *timeline, struct schedule *schedule)
{
	struct model *model = timeline->model;
	struct leg last = last_leg(model, schedule);
	struct shares *shares = start_asking(&timeline->rivals);

	if (can_afford(timeline, schedule, last)) {
		array_each (leg, &schedule->legs)
			add_leg(timeline, *leg);
		add_leg(timeline, last);
	}
	turns_add(
		model->arena, &schedule->waits,
		(struct turn){shares->largest.task, schedule->since, model->now - schedule->since});
	timeline->rivals.room--;
}

/* One release asks for every waiter, the latest first: each answer builds on the one before. */
uint64_t rivals_of_task(struct model *model, const struct ktr_task *task, uint64_t since,
			const struct ktr_task **behind)
{
	struct rivals *rivals = &model->timeline->rivals;
	const struct schedule *schedule = schedule_if_any(task);
	struct asked *asked = &rivals->asked;

	if (!schedule)
		return 0;
	if (asked->task != task || asked->at != model->now || since > asked->since) {
		start_asking(rivals);
		*asked = (struct asked){task, model->now, model->now};
	}
	shares_add_turns(&rivals->shares, &schedule->waits, since, asked->since);
	asked->since = since;
	*behind = rivals->shares.largest.task;
	return rivals->shares.total_ns;
}

static void mark_open_waits(struct model *model, struct time_marks *marks)
{
	array_each (thread, &model->threads) {
		const struct schedule *schedule = (*thread)->schedule;

		if (!schedule || !(*thread)->task->pid ||
		    !(is_runnable(schedule->phase) || is_woken_early(schedule)))
			continue;
		*arena_push(model->arena, marks) = schedule->queued_at;
		array_each (leg, &schedule->legs)
			*arena_push(model->arena, marks) = leg->from;
	}
}

static size_t condense(struct rivals *rivals, struct turns *turns)
{
	turns_condense(turns, &rivals->marks, &rivals->shares);
	return turns->count;
}

void rivals_forget(struct timeline *timeline)
{
	struct model *model = timeline->model;
	struct rivals *rivals = &timeline->rivals;

	rivals->marks.count = 0;
	array_each (listener, &rivals->forgetting)
		listener->handle(listener->context, &rivals->marks);
	array_sort(&rivals->marks, compare_u64);
	/* The next time is put off by as much as this one costs. */
	size_t kept = rivals->marks.count;

	array_each (thread, &model->threads)
		kept += (*thread)->schedule ? condense(rivals, &(*thread)->schedule->waits) : 0;
	rivals->marks.count = 0;
	mark_open_waits(model, &rivals->marks);
	array_sort(&rivals->marks, compare_u64);
	array_each (cpu, &timeline->cpus)
		kept += condense(rivals, &cpu->turns);
	start_asking(rivals);
	map_free(rivals->shares.places);
	rivals->forgot_at = model->now;
	rivals->room = (int64_t)(FEWEST_TURNS_KEPT + kept + 8 * model->threads.count +
				 timeline->cpus.count);
}
