/* What the other parts of the model, and analyses, ask about the recent past. */
#include "model/timeline_state.h"

#define MOST_SHARES 32

struct ktr_split timeline_clock(struct model *model, const struct ktr_task *task)
{
	return task->schedule ? task->schedule->clock : (struct ktr_split){0};
}

void timeline_charge_irq(struct model *model, struct ktr_task *task, uint64_t ns)
{
	schedule_of(model, task)->clock.irq_ns += ns;
}

bool timeline_follows(struct model *model, const struct ktr_task *task)
{
	return model->timeline && model->timeline->is_recorded && task->task->pid &&
	       is_followed(model->timeline, task);
}

/* Another tool's file does not say whether it had a pid filter, but missing switches do. */
bool timeline_sees_all(const struct model *model)
{
	const struct timeline *timeline = model->timeline;

	return timeline && !timeline->is_filtered &&
	       timeline->broken_chains * 20 <= timeline->switches;
}

int32_t timeline_priority(const struct ktr_task *task)
{
	return task->schedule ? task->schedule->priority : KTR_NO_PRIORITY;
}

uint64_t timeline_exit_time(const struct ktr_task *task)
{
	return task->schedule && task->schedule->phase == PHASE_DEAD ? task->schedule->since
								     : UINT64_MAX;
}

const struct ktr_stack *timeline_sleep_stack(const struct ktr_task *task, uint64_t since)
{
	return task->schedule && task->schedule->left.ts >= since ? task->schedule->left.stack
								  : NULL;
}

const struct ktr_task *timeline_waker(const struct ktr_task *task, uint64_t *ts, uint32_t *cpu)
{
	const struct wakeup *wakeup = &task->schedule->wakeup;

	*ts = wakeup->opening.ts;
	*cpu = wakeup->opening.cpu;
	return wakeup->waker;
}

static int by_duration(const void *left, const void *right)
{
	const struct ktr_share *a = left, *b = right;

	return COMPARE(b->duration_ns, a->duration_ns);
}

struct shares {
	struct ktr_share items[MOST_SHARES];
	size_t count;
};

static void add_share(struct shares *shares, const struct turn *turn, uint64_t ns)
{
	size_t i = 0;

	while (i < shares->count && shares->items[i].task != turn->task)
		i++;
	if (i == MOST_SHARES)
		return;
	if (i == shares->count)
		shares->items[shares->count++] = (struct ktr_share){turn->task, 0, turn->priority};
	shares->items[i].duration_ns += ns;
}

/* Leaves the longest first. */
static void add_shares(const struct model *model, uint32_t cpu, uint64_t from, uint64_t end,
		       struct shares *shares)
{
	const struct cpu *state = map_get(model->timeline->cpus, cpu);

	for (uint64_t back = 1; state && back <= MIN(state->turns, CPU_HISTORY) && end > from;
	     back++) {
		const struct turn *turn = &state->history[(state->turns - back) % CPU_HISTORY];

		if (turn->start >= end)
			continue;
		if (!model_cpu_intact_since(model, cpu, turn->start))
			break;
		add_share(shares, turn, end - MAX(turn->start, from));
		end = turn->start;
	}
	qsort(shares->items, shares->count, sizeof(*shares->items), by_duration);
}

size_t timeline_wait_shares(struct model *model, const struct ktr_span *wait,
			    struct ktr_share *shares, size_t most)
{
	const struct schedule *schedule = wait->task->schedule;
	uint64_t start = wait->start_ns, end = start + wait->duration_ns;
	struct shares found = {0};

	if (!schedule || !timeline_sees_all(model))
		return 0;
	if (schedule->moved_at && schedule->moved_at >= start) {
		add_shares(model, schedule->moved_from, start, MIN(schedule->moved_at, end),
			   &found);
		add_shares(model, wait->cpu, schedule->moved_at, end, &found);
	} else {
		/* A preempted task waits where it was, until another CPU takes it and runs it. */
		add_shares(model, schedule->phase == PHASE_PREEMPTED ? schedule->cpu : wait->cpu,
			   start, end, &found);
	}
	memcpy(shares, found.items, MIN(found.count, most) * sizeof(*shares));
	return MIN(found.count, most);
}

uint64_t timeline_runnable_since(const struct model *model, const struct ktr_task *task,
				 uint64_t since, const struct ktr_task **behind)
{
	uint64_t total = 0, longest = 0;

	for (size_t i = 0; task->schedule && i < RECENT_WAITS; i++) {
		const struct recent_wait *wait = &task->schedule->recent[i];
		uint64_t start = MAX(wait->start, since);

		if (wait->end <= start)
			continue;
		struct shares found = {0};
		const struct ktr_share *share = found.items;

		total += wait->end - start;
		add_shares(model, wait->cpu, start, wait->end, &found);
		if (share->duration_ns > longest) {
			longest = share->duration_ns;
			/* Behind a pid filter, a turn may hide those of other tasks. */
			*behind = is_followed(model->timeline, share->task) ? share->task : NULL;
		}
	}
	return total;
}
