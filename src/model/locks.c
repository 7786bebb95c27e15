/* Waits for kernel locks, from contention events, and for user locks, from futex calls. */
#include "model/locks.h"

#include <inttypes.h>
#include <linux/futex.h>

#include "model/lock_names.h"
#include "model/syscalls.h"
#include "model/timeline.h"

#define NESTED_WAITS 6 /* a futex, a sleeping lock, its spinlock, and those of interrupts */
#define MOST_HOLDERS 16
#define HIGHEST_SYSCALL 1024
#define LOCK_PI2 13 /* older headers lack it */

struct lock {
	uint64_t address;
	bool in_kernel;
	const char *name;
	const char *user_kind; /* by the latest stack that told */
	struct wait *waiters;
};

struct wait {
	struct opening opening;
	struct lock *lock;
	struct wait *next_waiter;
	const char *kind; /* NULL if only the stack can tell */
	bool sleeps;
	uint64_t unblamed_since;
	ARRAY(struct ktr_hold) holds;
};

struct open_waits {
	struct wait waits[NESTED_WAITS];
	bool in_other_futex_call; /* one that is no wait, and whose return ends none */
};

/* What a stack says, worked out once. */
struct reading {
	bool is_made;
	const struct ktr_function *callers[2]; /* in user space, and in the kernel */
	const char *user_kind;
};

struct futex_event {
	struct locks *locks;
	const struct field *address, *operation, *value; /* of the futex's own event */
	const struct field *number, *arguments;          /* of a raw one */
};

struct locks {
	struct model *model;
	struct audience *audience;
	/* By process, and 0 for the kernel: a map from an address to its lock. */
	struct map *spaces;
	struct map *readings;
	const struct field *begin_address, *begin_flags, *end_address, *woken_pid;
	int64_t futex_numbers[2]; /* a 32-bit kernel has a call for each size of time_t */
	bool has_futex_events;
	struct lock *unknown; /* of a wait that began before the trace */
};

/* A process id that is used again stands for other memory. */
static uint64_t space_of(const struct model *model, const struct task *task)
{
	const struct task *leader = map_get(&model->stream->tasks.by_pid, (uint32_t)task->tgid);

	return map_pair(leader && leader->parent ? leader->number + 2 : 1, task->tgid);
}

static struct lock *lock_at(struct locks *locks, const struct ktr_task *user, uint64_t address)
{
	struct arena *arena = locks->model->arena;
	uint64_t key = user ? space_of(locks->model, user->task) : 0;
	struct map **space = arena_map_at(arena, locks->spaces, key, sizeof(*space));

	if (!*space)
		*space = arena_map(arena);
	struct lock *lock = arena_map_at(arena, *space, address, sizeof(*lock));

	lock->address = address;
	lock->in_kernel = !user;
	return lock;
}

static struct open_waits *waits_of(const struct ktr_event *event)
{
	if (!event->task->waits)
		event->task->waits = arena_new(event->model->arena, struct open_waits);
	return event->task->waits;
}

static const struct reading *read_stack(struct locks *locks, const struct ktr_stack *stack)
{
	struct reading *reading = arena_map_at(locks->model->arena, locks->readings,
					       (uintptr_t)stack, sizeof(*reading));

	if (!reading->is_made)
		*reading = (struct reading){true,
					    {lock_caller(stack, false), lock_caller(stack, true)},
					    user_lock_kind(stack)};
	return reading;
}

static void name_lock(struct model *model, struct lock *lock, const struct ktr_task *task)
{
	if (lock->name)
		return;
	lock->name = data_symbol_at(model, task, lock->address);
	if (!lock->name)
		lock->name = arena_format(model->arena, "0x%" PRIx64, lock->address);
}

static void leave_queue(struct wait *wait)
{
	struct wait **link = &wait->lock->waiters;

	while (*link && *link != wait)
		link = &(*link)->next_waiter;
	if (*link)
		*link = wait->next_waiter;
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

static void close_wait(struct locks *locks, struct wait *wait, const struct ktr_event *end)
{
	struct lock *lock = wait->lock;
	struct ktr_span span = {.identity = lock};

	leave_queue(wait);
	span_fill(locks->model, &wait->opening, end, &span);
	name_lock(locks->model, lock, span.task);
	if (!span.stack)
		span.stack = timeline_sleep_stack(span.task, span.start_ns);
	const struct reading *reading = read_stack(locks, span.stack);
	const char *kind = kind_of(wait, reading, span.stack);
	struct ktr_lock details = {
		.lock = lock,
		.kind = arena_intern(locks->model->arena, bytes_of(kind)),
		.address = lock->address,
		.in_kernel = lock->in_kernel,
		.caller = reading->callers[lock->in_kernel],
		.priority = timeline_priority(span.task),
		.holds = wait->holds.items,
		.hold_count = wait->holds.count,
	};

	span.name = lock->name;
	span.lock = &details;
	span_emit(locks->model, locks->audience, &wait->opening, &span);
}

/* The innermost at that address. With no lock named, any user lock. */
static struct wait *find_wait(struct open_waits *open, const struct lock *lock)
{
	struct wait *found = NULL;

	for (struct wait *wait = open->waits; wait < open->waits + NESTED_WAITS; wait++)
		if (wait->opening.is_open && (lock ? wait->lock == lock : !wait->lock->in_kernel) &&
		    (!found || found->sleeps))
			found = wait;
	return found;
}

static void open_wait(struct locks *locks, const struct ktr_event *event, struct lock *lock,
		      const char *kind, bool sleeps)
{
	struct open_waits *open = waits_of(event);
	struct wait *wait = open->waits;

	/* A free place, or else that of the oldest, whose end must have been lost. */
	for (struct wait *other = wait; other < open->waits + NESTED_WAITS && wait->opening.is_open;
	     other++)
		if (!other->opening.is_open || other->opening.ts < wait->opening.ts)
			wait = other;
	if (wait->opening.is_open)
		close_wait(locks, wait, NULL);
	span_open(&wait->opening, event);
	stacks_claim(event, &wait->opening.stack);
	wait->lock = lock;
	wait->kind = kind;
	wait->sleeps = sleeps;
	wait->unblamed_since = wait->opening.ts;
	wait->holds.count = 0;
	wait->next_waiter = lock->waiters;
	lock->waiters = wait;
}

static struct ktr_hold *hold_by(struct model *model, struct wait *wait,
				const struct ktr_task *holder)
{
	array_each (hold, &wait->holds)
		if (hold->holder == holder)
			return hold;
	return wait->holds.count < MOST_HOLDERS ? arena_push(model->arena, &wait->holds) : NULL;
}

/* Whoever wakes one waiter has just let go, and so held up all of them since the last to do so. */
static void blame(struct model *model, struct lock *lock, const struct ktr_task *holder)
{
	for (struct wait *wait = lock->waiters; wait; wait = wait->next_waiter) {
		struct ktr_hold *hold = wait->opening.task == holder || !wait->sleeps
						? NULL
						: hold_by(model, wait, holder);

		if (hold) {
			hold->holder = holder;
			hold->priority = timeline_priority(holder);
			hold->duration_ns += model->now - wait->unblamed_since;
			hold->preempted_ns += timeline_runnable_since(
				model, holder, wait->unblamed_since, &hold->preempted_by);
		}
		wait->unblamed_since = model->now;
	}
}

static void on_contention_begin(void *context, const struct ktr_event *event)
{
	struct locks *locks = context;
	struct lock *lock = lock_at(locks, NULL, number_in(event, locks->begin_address));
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
	struct lock *lock = lock_at(locks, NULL, number_in(event, locks->end_address));
	struct wait *wait = find_wait(waits_of(event), lock), lone = {.lock = lock};

	close_wait(locks, wait ? wait : &lone, event);
}

static void on_waking(void *context, const struct ktr_event *event)
{
	struct locks *locks = context;
	struct ktr_task *woken =
		model_task(locks->model, number_in(event, locks->woken_pid), event->item.cpu);
	struct wait *innermost = NULL;

	if (!woken->waits || context_of(event))
		return;
	for (struct wait *wait = woken->waits->waits; wait < woken->waits->waits + NESTED_WAITS;
	     wait++)
		if (wait->opening.is_open && wait->sleeps && wait->lock->in_kernel &&
		    (!innermost || wait->opening.ts > innermost->opening.ts))
			innermost = wait;
	if (innermost)
		blame(locks->model, innermost->lock, event->task);
}

/* A join waits, on a shared futex, for a word that holds the other thread's id to be cleared. */
static bool looks_like_join(const struct ktr_event *event, uint32_t operation, uint32_t value)
{
	const struct task *other = map_get(&event->model->stream->tasks.by_pid, value);
	const struct task *self = event->item.task;

	return !(operation & FUTEX_PRIVATE_FLAG) && other && other != self &&
	       (other->parent == self || (self->tgid && other->tgid == self->tgid));
}

static void enter_futex(struct locks *locks, const struct ktr_event *event, uint64_t address,
			uint32_t operation, uint32_t value)
{
	struct open_waits *open = waits_of(event);
	struct wait *stale = find_wait(open, NULL);
	struct lock *lock = lock_at(locks, event->task, address);
	uint32_t command = operation & FUTEX_CMD_MASK;
	bool inherits_priority = command == FUTEX_LOCK_PI || command == LOCK_PI2;

	if (stale)
		close_wait(locks, stale, NULL);
	open->in_other_futex_call = command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET &&
				    command != FUTEX_WAIT_REQUEUE_PI && !inherits_priority;
	if (open->in_other_futex_call)
		blame(locks->model, lock, event->task);
	else
		open_wait(locks, event, lock,
			  inherits_priority                          ? "mutex"
			  : looks_like_join(event, operation, value) ? "join"
								     : NULL,
			  true);
}

/* The futex's own events and the raw ones may both be there. The former come with stacks. */
static bool is_futex_call(const struct futex_event *futex, const struct ktr_event *event)
{
	struct locks *locks = futex->locks;

	if (!futex->number)
		return locks->has_futex_events = true;
	int64_t number = (int64_t)number_in(event, futex->number);

	return !locks->has_futex_events &&
	       (number == locks->futex_numbers[0] || number == locks->futex_numbers[1]);
}

static void on_futex_enter(void *context, const struct ktr_event *event)
{
	const struct futex_event *futex = context;

	if (!is_futex_call(futex, event))
		return;
	if (!futex->arguments) {
		enter_futex(futex->locks, event, number_in(event, futex->address),
			    number_in(event, futex->operation), number_in(event, futex->value));
		return;
	}
	struct bytes arguments = field_bytes(futex->arguments, &event->item.record);

	enter_futex(futex->locks, event, field_element(futex->arguments, arguments, 0),
		    field_element(futex->arguments, arguments, 1),
		    field_element(futex->arguments, arguments, 2));
}

static void on_futex_exit(void *context, const struct ktr_event *event)
{
	const struct futex_event *futex = context;

	if (!is_futex_call(futex, event))
		return;
	struct open_waits *open = waits_of(event);
	struct wait *wait = find_wait(open, NULL);
	struct wait lone = {.lock = futex->locks->unknown};

	if (wait || !open->in_other_futex_call)
		close_wait(futex->locks, wait ? wait : &lone, event);
	open->in_other_futex_call = false;
}

bool locks_awaited(struct model *model, const struct ktr_task *task, bool is_asleep,
		   const char **name, const char **kind, bool *in_kernel)
{
	const struct wait *innermost = NULL;

	for (size_t i = 0; task->waits && i < NESTED_WAITS; i++) {
		const struct wait *wait = &task->waits->waits[i];

		if (wait->opening.is_open && (is_asleep ? wait->sleeps : wait->lock->in_kernel) &&
		    model_intact_since(model, wait->opening.ts) &&
		    (!innermost || wait->opening.ts > innermost->opening.ts))
			innermost = wait;
	}
	if (!innermost)
		return false;
	name_lock(model, innermost->lock, task);
	*name = innermost->lock->name;
	*kind = innermost->kind;
	*in_kernel = innermost->lock->in_kernel;
	return true;
}

static void finish(void *context)
{
	struct locks *locks = context;

	array_each (task, &locks->model->tasks)
		for (size_t i = 0; *task && (*task)->waits && i < NESTED_WAITS; i++)
			if ((*task)->waits->waits[i].opening.is_open)
				close_wait(locks, &(*task)->waits->waits[i], NULL);
}

static void listen_for_futex(struct locks *locks, const char *name, event_handler *handle)
{
	const struct format *format = model_format(locks->model, name);
	struct futex_event *futex = arena_new(locks->model->arena, struct futex_event);

	*futex = (struct futex_event){locks,
				      format_field(format, "uaddr"),
				      format_field(format, "op"),
				      format_field(format, "val"),
				      format_field(format, "id"),
				      format_field(format, "args")};
	model_listen(locks->model, format, handle, futex);
	array_each (buffer, &locks->model->meta->buffers)
		locks->has_futex_events |=
			format && !futex->number && ids_contain(&buffer->enabled, format->id);
}

static int64_t find_syscall(struct model *model, const char *name)
{
	for (int64_t number = 0;
	     model_format(model, "raw_syscalls:sys_enter") && number < HIGHEST_SYSCALL; number++)
		if (!strcmp(syscall_name(model, number), name))
			return number;
	return INT64_MIN;
}

void locks_start(struct model *model)
{
	const struct format *begin = model_format(model, "lock:contention_begin");
	const struct format *end = model_format(model, "lock:contention_end");
	const struct format *waking = model_format(model, "sched:sched_waking");
	struct locks *locks = arena_new(model->arena, struct locks);

	*locks = (struct locks){
		.model = model,
		.audience = spans_audience(model, SPAN_LOCK),
		.spaces = arena_map(model->arena),
		.readings = arena_map(model->arena),
		.unknown = arena_new(model->arena, struct lock),
		.begin_address = format_field(begin, "lock_addr"),
		.begin_flags = format_field(begin, "flags"),
		.end_address = format_field(end, "lock_addr"),
		.woken_pid = format_field(waking, "pid"),
		.futex_numbers = {find_syscall(model, "futex"),
				  find_syscall(model, "futex_time64")},
	};
	locks->unknown->name = arena_format(model->arena, "[unknown]");
	stacks_start(model);
	timeline_start(model);
	model_listen(model, begin, on_contention_begin, locks);
	model_listen(model, end, on_contention_end, locks);
	model_listen(model, waking, on_waking, locks);
	listen_for_futex(locks, "syscalls:sys_enter_futex", on_futex_enter);
	listen_for_futex(locks, "syscalls:sys_exit_futex", on_futex_exit);
	listen_for_futex(locks, "syscalls:sys_enter_futex_time32", on_futex_enter);
	listen_for_futex(locks, "syscalls:sys_exit_futex_time32", on_futex_exit);
	listen_for_futex(locks, "raw_syscalls:sys_enter", on_futex_enter);
	listen_for_futex(locks, "raw_syscalls:sys_exit", on_futex_exit);
	model_at_end(model, finish, locks);
}
