/* Waits for locks as spans, and the kernel's own, from its contention events. */
#include "model/locks/locks.h"

#include "model/locks/names.h"
#include "model/locks/state.h"
#include "model/sched/rivals.h"
#include "model/sched/timeline.h"

#define RUNTIME_HOLD_BITS 24

/* What a stack says, worked out once. */
struct reading {
	bool is_made;
	const struct ktr_function *callers[2]; /* in user space, and in the kernel */
	const char *user_kind;
	struct runtime_reading runtime;
};

struct open_waits *waits_of(const struct ktr_event *event)
{
	if (!event->task->thread->waits)
		event->task->thread->waits =
			thread_new(event->model, event->task, struct open_waits);
	return event->task->thread->waits;
}

static const struct reading *read_stack(struct locks *locks, const struct ktr_stack *stack)
{
	struct reading *reading = arena_map_at(locks->model->arena, locks->readings,
					       (uintptr_t)stack, sizeof(*reading));

	if (!reading->is_made)
		*reading = (struct reading){true,
					    {lock_caller(stack, false), lock_caller(stack, true)},
					    user_lock_kind(stack),
					    runtime_read(locks->model, stack)};
	return reading;
}

const struct ktr_function *caller_of(struct locks *locks, const struct ktr_stack *stack,
				     bool in_kernel)
{
	return read_stack(locks, stack)->callers[in_kernel];
}

/* A wait that lost its stack is taken to be like the one before, so that it joins the same row. */
static const char *kind_of(const struct wait *wait, const struct reading *reading, bool has_stack)
{
	struct lock *lock = wait->lock;

	if (!lock->in_kernel && reading->user_kind)
		return lock->user_kind = reading->user_kind;
	if (wait->kind)
		return wait->kind;
	return !has_stack && lock->user_kind ? lock->user_kind : "futex";
}

/* A semaphore that some tasks only post and others only wait on is a queue, which nobody holds. */
static bool has_owner(const struct wait *wait, const char *kind)
{
	bool is_semaphore =
		!strcmp(kind, "semaphore") || (wait->awaits_post && !strcmp(kind, "futex"));

	return !is_semaphore || wait->lock->in_kernel || wait->lock->is_two_way;
}

static const struct ktr_hold *find_inversion(const struct wait *wait, size_t first,
					     const struct ktr_lock *details)
{
	if (details->priority == KTR_NO_PRIORITY || !has_owner(wait, details->kind))
		return NULL;
	const struct ktr_hold *own = details->holds;
	const struct ktr_hold *later =
		hold_log_longest(wait->lock->log, first + 1, details->priority);

	return own->priority > details->priority &&
			       (!later || own->duration_ns >= later->duration_ns)
		       ? own
		       : later;
}

/* The wait's holds are the end of its lock's log, in which the first is cut to it for a moment. */
static void emit_with_holds(struct locks *locks, const struct wait *wait, struct ktr_span *span,
			    struct ktr_lock *details)
{
	struct hold_log *log = wait->lock->log;
	size_t first = hold_log_find(log, span->start_ns);
	struct ktr_hold *holds = &log->holds.items[first], whole = *holds;
	uint64_t within = log->ends.items[first] - span->start_ns;

	*holds = wait->first_hold.holder == whole.holder && wait->first_hold.duration_ns == within
			 ? wait->first_hold
			 : hold_cut_to(whole, within);
	details->holds = holds;
	details->hold_count = log->holds.count - first;
	release_settle(locks, wait->lock->releaser);
	details->releases = &log->releases.items[first];
	details->first_hold = log->first_number + first;
	/* The waits for a runtime's lock come from several logs. */
	if (details->lock != wait->lock)
		details->first_hold += wait->lock->address << RUNTIME_HOLD_BITS;
	details->inversion = find_inversion(wait, first, details);
	span_emit(locks->model, locks->audience, &wait->opening, span);
	*holds = whole;
}

void close_wait(struct locks *locks, struct wait *wait, const struct ktr_event *end)
{
	struct lock *lock = wait->lock = lock_root(wait->lock);
	struct ktr_span span = {.identity = lock};

	span_fill(locks->model, &wait->opening, end, &span);
	lock_name(locks->model, lock, span.task);
	if (!span.stack)
		span.stack = timeline_sleep_stack(span.task, span.start_ns);
	const struct reading *reading = read_stack(locks, span.stack);
	const char *kind =
		arena_intern(locks->model->arena, bytes_of(kind_of(wait, reading, span.stack)));
	struct ktr_lock details = {
		.lock = lock,
		.kind = kind,
		.address = lock->address,
		.in_kernel = lock->in_kernel,
		.caller = reading->callers[lock->in_kernel],
		.priority = timeline_priority(span.task),
		.lock_and_kind = lock_and_kind(locks, lock, kind),
	};

	span.name = lock->name;
	span.lock = &details;
	runtime_claim(locks, wait, reading->runtime, &span, &details);
	/* A loss that spared the waiter may still have hidden holders. */
	if (wait->sleeps && lock->log && hold_log_end(lock->log) > span.start_ns &&
	    model_intact_since(locks->model, span.start_ns))
		emit_with_holds(locks, wait, &span, &details);
	else
		span_emit(locks->model, locks->audience, &wait->opening, &span);
	lock_dequeue(locks, wait);
}

/* The task's open wait at that place, or NULL. */
static struct wait *wait_at(const struct open_waits *open, size_t place)
{
	struct wait *wait = open ? open->waits[place] : NULL;

	return wait && wait->opening.is_open ? wait : NULL;
}

struct wait *find_wait(const struct open_waits *open, const struct lock *lock)
{
	struct wait *found = NULL;

	for (size_t i = 0; i < NESTED_WAITS; i++) {
		struct wait *wait = wait_at(open, i);

		if (wait && (lock ? wait->lock == lock : !wait->lock->in_kernel) &&
		    (!found || found->sleeps))
			found = wait;
	}
	return found;
}

/* A free one, or else the oldest, whose end must have been lost. */
static struct wait *spare_wait(struct locks *locks, const struct ktr_event *event)
{
	struct open_waits *open = waits_of(event);
	struct wait *oldest = NULL;

	for (size_t i = 0; i < NESTED_WAITS; i++) {
		if (!open->waits[i])
			open->waits[i] = thread_new(locks->model, event->task, struct wait);
		if (!open->waits[i]->opening.is_open)
			return open->waits[i];
		if (!oldest || open->waits[i]->opening.ts < oldest->opening.ts)
			oldest = open->waits[i];
	}
	close_wait(locks, oldest, NULL);
	return oldest;
}

struct wait *open_wait(struct locks *locks, const struct ktr_event *event, struct lock *lock,
		       const char *kind, bool sleeps)
{
	struct wait *wait = spare_wait(locks, event);

	span_open_own(&wait->opening, event);
	stacks_claim(event, &wait->opening.stack);
	wait->lock = lock;
	wait->kind = kind;
	wait->sleeps = sleeps;
	wait->awaits_post = false;
	if (sleeps)
		lock_enqueue(locks, wait);
	return wait;
}

static void on_contention_begin(void *context, const struct ktr_event *event)
{
	struct locks *locks = context;
	struct lock *lock =
		lock_at(locks, KERNEL_SPACE, number_in(event, locks->begin_address), true);
	struct wait *wait = find_wait(waits_of(event), lock);
	uint32_t flags = number_in(event, locks->begin_flags);

	/* A mutex begins again when it stops spinning and sleeps; the first time stands. */
	if (wait && kernel_lock_is_mutex(flags) &&
	    model_intact_since(locks->model, wait->opening.ts))
		return;
	/* An rtmutex or a semaphore starts with a spinlock of its own, which so has its address. */
	if (wait && (!wait->sleeps || kernel_lock_sleeps(flags)))
		close_wait(locks, wait, NULL);
	open_wait(locks, event, lock, kernel_lock_kind(flags), kernel_lock_sleeps(flags));
}

static void on_contention_end(void *context, const struct ktr_event *event)
{
	struct locks *locks = context;
	struct lock *lock =
		lock_at(locks, KERNEL_SPACE, number_in(event, locks->end_address), true);
	struct wait *wait = find_wait(waits_of(event), lock), lone = {.lock = lock};

	close_wait(locks, wait ? wait : &lone, event);
}

static void on_waking(void *context, const struct ktr_event *event)
{
	struct locks *locks = context;
	const struct ktr_task *woken = task_in(event, locks->woken_pid);
	struct wait *innermost = NULL;

	if (!woken->thread->waits || context_of(event))
		return;
	for (size_t i = 0; i < NESTED_WAITS; i++) {
		struct wait *wait = wait_at(woken->thread->waits, i);

		if (wait && wait->sleeps &&
		    (!innermost || !innermost->lock->in_kernel ||
		     (wait->lock->in_kernel && wait->opening.ts > innermost->opening.ts)))
			innermost = wait;
	}
	if (!innermost)
		return;
	/* One waiter may wake another, and is no holder for that. */
	if (!innermost->lock->in_kernel) {
		futex_woken(locks, event, innermost);
	} else if (!find_wait(event->task->thread->waits, innermost->lock)) {
		release_begin(locks, event, innermost->lock);
		lock_release(locks, innermost->lock, event->task);
	}
}

bool locks_awaited(struct model *model, const struct ktr_task *task, bool is_asleep,
		   const char **name, const char **kind, bool *in_kernel)
{
	const struct wait *innermost = NULL;

	for (size_t i = 0; i < NESTED_WAITS; i++) {
		const struct wait *wait = wait_at(task->thread->waits, i);

		if (wait && (is_asleep ? wait->sleeps : wait->lock->in_kernel) &&
		    model_intact_since(model, wait->opening.ts) &&
		    (!innermost || wait->opening.ts > innermost->opening.ts))
			innermost = wait;
	}
	if (!innermost)
		return false;
	struct lock *lock = lock_root(innermost->lock);

	lock_name(model, lock, task);
	*name = lock->name;
	*kind = innermost->kind;
	*in_kernel = lock->in_kernel;
	return true;
}

static void retire(void *context, struct ktr_task *task)
{
	release_settle(context, task);
	for (size_t i = 0; i < NESTED_WAITS; i++)
		if (wait_at(task->thread->waits, i))
			close_wait(context, wait_at(task->thread->waits, i), NULL);
}

/* A hold is counted from a wait's start, or from the release before it. */
static void mark_starts_of_holds(void *context, struct time_marks *marks)
{
	const struct locks *locks = context;
	struct model *model = locks->model;

	array_each (thread, &model->threads)
		for (size_t i = 0; (*thread)->waits && i < NESTED_WAITS; i++)
			if (wait_at((*thread)->waits, i))
				*arena_push(model->arena, marks) =
					(*thread)->waits->waits[i]->opening.ts;
	for (const struct hold_log *log = locks->logs; log; log = log->next_made)
		if (hold_log_end(log))
			*arena_push(model->arena, marks) = hold_log_end(log);
}

void locks_start(struct model *model)
{
	const struct format *begin = model_format(model, "lock:contention_begin");
	const struct format *end = model_format(model, "lock:contention_end");
	const struct format *waking = model_format(model, "sched:sched_waking");
	struct locks *locks = model->locks = arena_new(model->arena, struct locks);

	*locks = (struct locks){
		.model = model,
		.audience = spans_audience(model, SPAN_LOCK),
		.spaces = arena_map(model->arena),
		.readings = arena_map(model->arena),
		.runtimes = arena_map(model->arena),
		.begin_address = format_field(begin, "lock_addr"),
		.begin_flags = format_field(begin, "flags"),
		.end_address = format_field(end, "lock_addr"),
		.woken_pid = format_field(waking, "pid"),
	};
	locks->unknown = lock_new(locks, "[unknown]");
	locks->any_of = lock_new(locks, "[futex_waitv]");
	locks->any_of->has_strangers = true;
	TAILQ_INIT(&locks->strangers);
	stacks_start(model);
	rivals_keep_waits(model);
	rivals_before_forgetting(model, mark_starts_of_holds, locks);
	model_listen(model, begin, on_contention_begin, locks);
	model_listen(model, end, on_contention_end, locks);
	model_listen(model, waking, on_waking, locks);
	futexes_start(locks);
	model_at_retirement(model, retire, locks);
	model_at_end(model, runtimes_finish, locks);
}
