/* What ends each sleep. This is the one place that takes a waker from the timeline. */
#include "model/kernel_threads.h"
#include "model/locks/names.h"
#include "model/sched/steps/writer.h"

#define FEWEST_BEATS 5
#define SOFTIRQS_FOR_EACH_STRAY 8
#define POLL_SLEEPS_PER_RUN 10 /* by their lengths */

const char *kind_awaited_at(struct writer *writer, const struct ktr_stack *stack)
{
	const char **kind = arena_map_at(writer->steps.model->arena, writer->awaited,
					 (uintptr_t)stack, sizeof(*kind));

	if (!*kind)
		*kind = user_lock_kind(stack) ?: "";
	return *kind;
}

/* The recorder does no work for others, and nor does a program that holds a lock of the kernel's.
 */
static bool only_lets_go(const struct writer *writer, const struct strand *waker,
			 const struct strand *sleeper)
{
	const char *state = sleeper->task->thread->schedule->sleep_state;

	return task_is_own(waker->task, writer->steps.model->meta) ||
	       (!waker->state->is_kernels && state && *state == 'D');
}

/*
 * A bystander's past explains a sleep only if the sleeper's side set it going: else it would be
 * blamed for all that came before.
 */
static const struct strand *origin_of(const struct writer *writer, const struct strand *waker,
				      const struct strand *sleeper)
{
	if (!is_bystander(writer, waker))
		return waker;
	if (only_lets_go(writer, waker, sleeper))
		return NULL;
	if (waker->state->origin)
		return waker->state->origin;
	return waker->state->is_kernels || sleeper->is_of_command ? NULL : waker;
}

static bool may_follow(const struct writer *writer, const struct strand *waker,
		       const struct strand *sleeper, const struct strand *origin)
{
	if (!origin || !waker->state->is_kernels || sleeper->state->is_kernels)
		return origin && (origin->is_of_command || !sleeper->is_of_command);
	return sleeper->is_of_command
		       ? origin->is_of_command
		       : origin == sleeper ||
				 (origin->task->tgid && origin->task->tgid == sleeper->task->tgid);
}

/*
 * A thread that was there first leaves no trace in the one that wakes it, which may all the same
 * have needed it there: at a barrier, or having given work to both it and the one that answered
 * last.
 */
static struct step wakeup_of(struct writer *writer, const struct strand *waker,
			     const struct strand *sleeper, const struct schedule *schedule)
{
	if (schedule->phase != PHASE_ASLEEP || sleeper->end >= writer->steps.model->now ||
	    !sleeper->has_begun)
		return (struct step){0};
	const char *kind = kind_awaited_at(writer, schedule->left.stack);
	struct step step = {.at = sleeper->end, .other = sleeper->number};

	if (!strcmp(kind, "barrier"))
		step.flags = STEP_MEETS;
	if (step.flags || sleeper->state->cause.strand != waker || !strcmp(kind, "mutex") ||
	    !strcmp(kind, "rwlock"))
		return step;
	if (waker->state->was_answered && waker->state->cause.strand != sleeper &&
	    sleeper->end <= waker->state->woken_at)
		step.flags = STEP_GATHERS;
	else if (waker->state->was_asked)
		step.flags = STEP_SERVES;
	return step;
}

/* A shell that runs one command after another only ever goes on after its youngest child. */
static void note_dispatch(struct strand *parent, const struct strand *child)
{
	const struct strand *waker = parent->state->cause.strand;

	parent->is_dispatcher |= waker && waker->parent == parent->number &&
				 waker->number != parent->state->youngest &&
				 waker->task->pid == waker->task->tgid;
	parent->state->youngest = child->number;
}

static void note_birth(struct writer *writer, const struct ktr_event *event, struct strand *child,
		       struct strand *parent)
{
	child->has_begun = true;
	child->begin = child->end = writer->steps.model->now;
	if (!parent)
		return;
	end_segment_by_wakeup(writer, parent, event, (struct step){.flags = STEP_SPAWNS});
	if (!parent->has_begun || (child->is_of_command && !parent->is_of_command))
		return;
	note_dispatch(parent, child);
	child->parent = parent->number;
	child->born_at = parent->end;
	child->state->cause = (struct cause_point){parent, parent->end};
	child->state->origin = parent->state->origin;
}

static void note_wakeup(struct writer *writer, const struct ktr_event *event,
			struct strand *sleeper, struct strand *waker)
{
	struct living *state = sleeper->state;
	const struct strand *origin = origin_of(writer, waker, sleeper);
	bool is_followed = may_follow(writer, waker, sleeper, origin);

	end_segment_by_wakeup(
		writer, waker, event,
		is_followed ? wakeup_of(writer, waker, sleeper, sleeper->task->thread->schedule)
			    : (struct step){0});
	if (writer->has_locks)
		resources_note_wakeup(writer, waker, sleeper);
	waker->state->rhythm.is_unbroken = false;
	if (waker->parent == sleeper->number) {
		waker->state->told_parent_at = waker->end;
		waker->state->run_since_then = 0;
	}
	is_followed &= waker->has_begun;
	state->was_asked |= is_followed;
	state->was_answered = is_followed && waker->state->cause.strand == sleeper;
	state->cause = (struct cause_point){is_followed ? waker : NULL, waker->end};
	state->origin = is_followed ? origin : state->is_kernels ? NULL : state->origin;
}

/*
 * For a trace without events of packets. Over loopback, a softirq wakes the receiver while the
 * sender runs. One for a packet from outside lands on whoever has the CPU, so on idle ones too, and
 * seldom both ways between two threads.
 */
static struct strand *sender_of(struct writer *writer, const struct ktr_event *event,
				const struct wakeup *wakeup, const struct strand *sleeper)
{
	struct living *state = sleeper->state;

	if (event->model->packets || context_of(event) != FLAG_SOFTIRQ || state->is_kernels ||
	    (strcmp(wakeup->irq, "softirq") != 0 && !strstr(wakeup->irq, "NET_RX")) ||
	    *(sleeper->task->thread->schedule->sleep_state ?: "S") == 'D')
		return NULL;
	struct strand *sender = event->task->pid ? living_strand(writer, event->task) : NULL;

	if (!sender || sender == sleeper || is_bystander(writer, sender)) {
		state->softirqs_elsewhere += sender != sleeper;
		return NULL;
	}
	arena_require(event->model->arena,
		      map_put(writer->senders, map_pair(sender->number, sleeper->number), writer));
	if (++state->softirqs_on_threads < SOFTIRQS_FOR_EACH_STRAY * state->softirqs_elsewhere)
		return NULL;
	return map_get(writer->senders, map_pair(sleeper->number, sender->number)) ? sender : NULL;
}

static void on_change(void *context, const struct ktr_event *event, const struct ktr_task *task,
		      enum change change, const struct wakeup *wakeup)
{
	struct writer *writer = context;

	if (!wakeup || !is_in_window(writer) ||
	    (change == CHANGE_WOKEN && is_runnable(task->thread->schedule->phase) &&
	     model_intact_since(event->model, task->thread->schedule->since)))
		return;
	struct strand *strand = living_strand(writer, task);
	struct strand *waker = wakeup->waker != task ? living_strand(writer, wakeup->waker) : NULL;

	if (!strand)
		return;
	if (!strand->state->woken_at)
		strand->state->is_kernels = is_kernel_thread(task) && !strand->is_of_command;
	if (waker && !waker->state->woken_at)
		waker->state->is_kernels = is_kernel_thread(waker->task) && !waker->is_of_command;
	if (wakeup->irq)
		waker = sender_of(writer, event, wakeup, strand);
	if (change == CHANGE_BORN && !strand->has_begun) {
		note_birth(writer, event, strand, waker);
	} else if (waker) {
		note_wakeup(writer, event, strand, waker);
		strand->state->cause.is_guessed = wakeup->irq;
	} else {
		strand->state->cause.strand = NULL;
		strand->state->was_answered = false;
		/* One that waits for its own request is still at the same job. */
		if (strand->state->is_kernels &&
		    *(task->thread->schedule->sleep_state ?: "") != 'D')
			strand->state->origin = NULL;
	}
	strand->state->woken_at = event->model->now;
}

static uint64_t distance(uint64_t a, uint64_t b)
{
	return a > b ? a - b : b - a;
}

static void note_beat(struct rhythm *rhythm, const struct ktr_interval *sleep, struct step *step)
{
	uint64_t period = step->end - rhythm->woke_at;

	if (rhythm->is_unbroken && rhythm->place == step->place &&
	    period - sleep->duration_ns <= sleep->duration_ns / POLL_SLEEPS_PER_RUN)
		step->flags |= STEP_POLLS;
	if (rhythm->count++ >= 2) {
		rhythm->period_jitter += distance(period, rhythm->period);
		rhythm->length_jitter += distance(sleep->duration_ns, rhythm->length);
	}
	rhythm->woke_at = step->end;
	rhythm->period = period;
	rhythm->length = sleep->duration_ns;
	rhythm->place = step->place;
	rhythm->is_unbroken = true;
}

/* Whichever is the steadier is what the program or its load sets. */
enum pace pace_of(const struct rhythm *rhythm)
{
	if (rhythm->count < FEWEST_BEATS || rhythm->length_jitter < rhythm->period_jitter / 2)
		return PACE_DELAYS;
	return rhythm->period_jitter < rhythm->length_jitter / 2 ? PACE_CLOCK : PACE_UNCLEAR;
}

void causes_explain(struct writer *writer, struct strand *strand, const struct ktr_interval *sleep,
		    struct step *step)
{
	struct living *state = strand->state;
	const struct cause_point *cause = &state->cause;

	state->told_parent_at = 0;
	state->is_kernels |= *sleep->sleep_state == 'I' && !strand->is_of_command;
	if (writer->resources && resources_explain(writer, strand, sleep, step))
		return;
	bool is_in_round = step->place && step->place == state->rhythm.place;

	if (sleep->open_at_end) {
		strand->is_background = is_in_round;
	} else if (cause->strand &&
		   (cause->is_guessed ? !!sleep->waker_irq : cause->strand->task == sleep->waker)) {
		step->other = cause->strand->number;
		step->at = cause->at;
		writer->steps.guessed_wakers += cause->is_guessed;
		state->rhythm.is_unbroken = false;
		strand->is_background |= is_in_round;
	} else if (*sleep->sleep_state != 'D') {
		step->flags = STEP_OUTSIDE;
		note_beat(&state->rhythm, sleep, step);
		strand->is_background = false;
	}
}

void causes_start(struct writer *writer)
{
	struct model *model = writer->steps.model;

	*arena_push(model->arena, &model->timeline->watchers) = (struct watcher){on_change, writer};
}
