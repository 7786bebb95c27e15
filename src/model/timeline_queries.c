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

/* Another tool's file does not say whether it had a pid filter, but switches that are missing do.
 */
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

static size_t add_share(struct ktr_share *shares, size_t count, const struct turn *turn,
			uint64_t ns)
{
	size_t i = 0;

	while (i < count && shares[i].task != turn->task)
		i++;
	if (i == MOST_SHARES)
		return count;
	if (i == count)
		shares[count++] = (struct ktr_share){turn->task, 0, turn->priority};
	shares[i].duration_ns += ns;
	return count;
}

static size_t find_shares(const struct model *model, uint32_t cpu, uint64_t from, uint64_t to,
			  struct ktr_share *shares, size_t most)
{
	const struct cpu *state = map_get(model->timeline->cpus, cpu);
	struct ktr_share found[MOST_SHARES];
	uint64_t end = to;
	size_t count = 0;

	for (uint64_t back = 1; state && back <= MIN(state->turns, CPU_HISTORY) && end > from;
	     back++) {
		const struct turn *turn = &state->history[(state->turns - back) % CPU_HISTORY];

		if (turn->start >= end)
			continue;
		count = add_share(found, count, turn, end - MAX(turn->start, from));
		end = turn->start;
	}
	qsort(found, count, sizeof(*found), by_duration);
	count = MIN(count, most);
	memcpy(shares, found, count * sizeof(*shares));
	return count;
}

size_t timeline_shares(struct model *model, uint32_t cpu, uint64_t from, uint64_t to,
		       struct ktr_share *shares, size_t most)
{
	return timeline_sees_all(model) ? find_shares(model, cpu, from, to, shares, most) : 0;
}

uint64_t timeline_runnable_since(const struct model *model, const struct ktr_task *task,
				 uint64_t since, const struct ktr_task **behind)
{
	uint64_t total = 0, longest = 0;

	for (size_t i = 0; task->schedule && i < RECENT_WAITS; i++) {
		const struct recent_wait *wait = &task->schedule->recent[i];
		uint64_t start = MAX(wait->start, since);
		struct ktr_share share;

		if (wait->end <= start)
			continue;
		total += wait->end - start;
		if (find_shares(model, wait->cpu, start, wait->end, &share, 1) &&
		    share.duration_ns > longest) {
			longest = share.duration_ns;
			/* Behind a pid filter, a turn may hide those of other tasks. */
			*behind = is_followed(model->timeline, share.task) ? share.task : NULL;
		}
	}
	return total;
}
