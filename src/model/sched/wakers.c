/* Who or what a wakeup is the doing of, and where that was. */
#include "base/patterns.h"
#include "model/irqs.h"
#include "model/sched/senders.h"
#include "model/sched/timeline_state.h"
#include "model/stacks/stacks.h"

/* An interrupt wakes ksoftirqd within microseconds of its end. */
#define ON_THE_WAY_OUT_NS (100 * NS_PER_US)

/* A task's latest wakeup of another. The stack arrives after the event, and is its own task's. */
struct latest_waking {
	const struct ktr_task *woken;
	uint64_t ts;
	const struct ktr_stack *stack;
};

bool serves_interrupts(const struct ktr_task *task)
{
	static const char *const names[] = {"ksoftirqd/*", "ktimers/*", "irq/*", "irq_work/*",
					    NULL};

	return (*task->comm == 'k' || *task->comm == 'i') && matches_any(task->comm, names);
}

/*
 * The threads that run softirqs are woken once the interrupt no longer counts as one. ktimers is
 * woken in no other way, but for a lock; ksoftirqd also by tasks.
 */
static const char *interrupt_just_left(const struct ktr_event *event, const struct ktr_task *woken)
{
	bool is_ktimers = starts_with(woken->comm, "ktimers/");
	const char *state = woken->thread->schedule->sleep_state;
	uint64_t ago_ns;

	if ((!is_ktimers && !starts_with(woken->comm, "ksoftirqd/")) || (state && *state == 'D'))
		return NULL;
	const char *irq = irqs_latest(event, &ago_ns);

	return is_ktimers ? irq ?: "interrupt" : ago_ns <= ON_THE_WAY_OUT_NS ? irq : NULL;
}

void name_any_waker(const struct timeline *timeline, const struct ktr_event *event,
		    const struct ktr_task *woken, struct wakeup *wakeup)
{
	const struct packet *packet = packet_that_wakes(event, woken);
	bool is_soft;

	if (packet && packet->sender && packet->sender != woken) {
		wakeup->irq = NULL;
		wakeup->waker = packet->sender;
		return;
	}
	/* Without flags, as in some text, only an open handler shows that an interrupt did it. */
	wakeup->irq = context_of(event)         ? irqs_name_context(event)
		      : timeline->has_irq_exits ? irqs_interrupting(event->model, event->task,
								    event->item.cpu, &is_soft)
						: NULL;
	if (!wakeup->irq && *woken->comm == 'k')
		wakeup->irq = interrupt_just_left(event, woken);
	wakeup->waker = wakeup->irq ? NULL : event->task;
}

static bool is_of(const struct latest_waking *latest, const struct ktr_task *woken)
{
	const struct schedule *schedule = schedule_if_any(woken);

	return latest->woken == woken && schedule && schedule->wakeup.opening.ts == latest->ts;
}

void await_waker_stack(const struct ktr_event *event, const struct ktr_task *woken)
{
	struct latest_waking **kept = &event->task->thread->waking;
	struct latest_waking *latest = *kept =
		*kept ?: thread_new(event->model, event->task, struct latest_waking);

	if (latest->woken && is_of(latest, latest->woken))
		latest->woken->thread->schedule->wakeup.stack = latest->stack;
	*latest = (struct latest_waking){woken, event->model->now};
	woken->thread->schedule->wakeup.stack = NULL;
	stacks_claim(event, &latest->stack);
}

const struct ktr_stack *waker_stack_of(const struct ktr_task *woken)
{
	const struct wakeup *wakeup = &woken->thread->schedule->wakeup;
	const struct ktr_task *waker = wakeup->waker;

	if (!waker || waker != wakeup->opening.task)
		return NULL;
	const struct latest_waking *latest = waker->thread ? waker->thread->waking : NULL;

	return latest && is_of(latest, woken) ? latest->stack : wakeup->stack;
}

static void hand_stack_over(void *context, struct ktr_task *waker)
{
	const struct latest_waking *latest = waker->thread->waking;

	if (latest && is_of(latest, latest->woken))
		latest->woken->thread->schedule->wakeup.stack = latest->stack;
}

void timeline_keep_waker_stacks(struct model *model)
{
	stacks_start(model);
	timeline_start(model);
	if (!model->timeline->keeps_waker_stacks)
		model_at_retirement(model, hand_stack_over, NULL);
	model->timeline->keeps_waker_stacks = true;
}
