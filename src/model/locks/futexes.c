/* Waits for user locks, from the events of the futex calls, or from the raw ones. */
#include <linux/futex.h>

#include "model/locks/state.h"
#include "model/syscall_names.h"

#define LOCK_PI2 13 /* older headers lack it */

enum futex_call {
	CALL_FUTEX,
	CALL_WAITV,
	CALL_WAKE,
	CALL_WAIT,
	FUTEX_CALLS
};

static const struct {
	const char *names[3]; /* of its events; a 32-bit kernel has two sizes of time_t */
	int64_t number;       /* newer calls have one number everywhere, and maybe no name yet */
	const char *operation_field;
	size_t operation_place; /* among the arguments; that of the flags, in the newer calls */
} calls[FUTEX_CALLS] = {
	[CALL_FUTEX] = {{"futex", "futex_time32"}, INT64_MIN, "op", 1},
	[CALL_WAITV] = {{"futex_waitv"}, 449, "flags", 2},
	[CALL_WAKE] = {{"futex_wake"}, 454, "flags", 3},
	[CALL_WAIT] = {{"futex_wait"}, 455, "flags", 3},
};

struct futexes {
	struct locks *locks;
	const char *names[2]; /* interned: what the raw events' CALL_FUTEX is called */
	bool has_own_events[FUTEX_CALLS];
	bool has_wakeups;
};

struct futex_event {
	struct futexes *futexes;
	enum futex_call call;                            /* FUTEX_CALLS for a raw one */
	const struct field *address, *operation, *value; /* of a call's own event */
	const struct field *number, *arguments;          /* of a raw one */
};

/* A join waits, on a shared futex, for a word that holds the other thread's id to be cleared. */
static bool looks_like_join(const struct ktr_event *event, uint32_t operation, uint32_t value)
{
	const struct ktr_task *other = map_get(&event->model->stream->tasks.by_pid, value);
	const struct ktr_task *self = event->item.task;

	return !(operation & FUTEX_PRIVATE_FLAG) && other && other != self &&
	       (self->tgid && other->tgid ? other->tgid == self->tgid : other->parent == self);
}

/*
 * Each process may have a shared futex at an address of its own, and wakeups show which are one.
 * Without those, the address is all there is to go by.
 */
static struct lock *futex_at(const struct futexes *futexes, const struct ktr_event *event,
			     uint64_t address, bool is_shared, bool makes)
{
	uint64_t space = is_shared && !futexes->has_wakeups
				 ? SHARED_SPACE
				 : lock_space_of(event->model, event->item.task);
	struct lock *lock = lock_at(futexes->locks, space, address, makes);

	if (lock)
		lock->has_strangers |= is_shared && futexes->has_wakeups;
	return lock;
}

static struct wait *enter_wait(const struct futexes *futexes, const struct ktr_event *event,
			       uint64_t address, bool is_shared, const char *kind)
{
	struct open_waits *open = waits_of(event);
	struct lock *lock = futex_at(futexes, event, address, is_shared, true);

	lock->is_two_way |= lock == open->last_released;
	open->last_awaited = lock;
	return open_wait(futexes->locks, event, lock, kind, true);
}

static void enter_wake(const struct futexes *futexes, const struct ktr_event *event,
		       uint64_t address, bool is_shared, bool has_one_address)
{
	struct locks *locks = futexes->locks;
	struct open_waits *open = waits_of(event);
	struct lock *lock =
		futex_at(futexes, event, address, is_shared, !TAILQ_EMPTY(&locks->strangers));

	open->in_other_futex_call = true;
	if (!lock)
		return;
	lock->is_two_way |= lock == open->last_awaited;
	open->last_released = lock;
	deadlock_disprove(lock);
	release_begin(locks, event, lock);
	open->wake = (struct futex_wake){has_one_address ? lock : NULL, is_shared,
					 lock_release(locks, lock, event->task)};
}

static void enter_futex(const struct futexes *futexes, const struct ktr_event *event,
			uint64_t address, uint32_t operation, uint32_t value)
{
	uint32_t command = operation & FUTEX_CMD_MASK;
	bool is_shared = !(operation & FUTEX_PRIVATE_FLAG);

	if (command == FUTEX_LOCK_PI || command == LOCK_PI2)
		enter_wait(futexes, event, address, is_shared, "mutex");
	else if (command == FUTEX_TRYLOCK_PI)
		waits_of(event)->in_other_futex_call = true;
	else if (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET &&
		 command != FUTEX_WAIT_REQUEUE_PI)
		enter_wake(futexes, event, address, is_shared, command != FUTEX_WAKE_OP);
	else if (looks_like_join(event, operation, value))
		enter_wait(futexes, event, address, false, "join");
	else /* glibc's sem_wait has left no frame with a name by now; no lock is taken while 0 */
		enter_wait(futexes, event, address, is_shared, NULL)->awaits_post =
			command == FUTEX_WAIT_BITSET && !value;
}

void futex_woken(struct locks *locks, const struct ktr_event *event, struct wait *wait)
{
	struct futex_wake *wake =
		event->task->thread->waits ? &event->task->thread->waits->wake : NULL;

	if (!wake || !wake->lock || wait->queue != &locks->strangers)
		return;
	struct lock *released = lock_root(wake->lock), *awaited = lock_root(wait->lock);

	if (awaited == released || (awaited != locks->any_of && !wake->is_shared))
		return;
	lock_name(locks->model, released, event->task);
	if (awaited != locks->any_of) {
		lock_name(locks->model, awaited, wait->opening.task);
		locks_unite(locks, awaited, released);
		return;
	}
	wait->lock = released;
	released->has_strangers = true;
	if (!wake->is_logged)
		wake->is_logged = lock_release(locks, released, event->task);
}

static enum futex_call raw_call(const struct futex_event *futex, const struct ktr_event *event)
{
	const char *name = syscall_name_of(event).text;
	int64_t number = (int64_t)number_in(event, futex->number);
	enum futex_call call = CALL_FUTEX;

	if (name == futex->futexes->names[0] || name == futex->futexes->names[1])
		return call;
	while (call < FUTEX_CALLS && calls[call].number != number)
		call++;
	return call;
}

/*
 * FUTEX_CALLS for an event to pass over. A call's own events come with stacks, and so are preferred
 * to raw ones, but the kernel has none for 32-bit programs.
 */
static enum futex_call call_of(const struct futex_event *futex, const struct ktr_event *event)
{
	bool *has_own_events = futex->futexes->has_own_events;

	if (futex->call != FUTEX_CALLS) {
		has_own_events[futex->call] = true;
		return futex->call;
	}
	enum futex_call call = raw_call(futex, event);

	return call != FUTEX_CALLS && has_own_events[call] && !syscall_name_of(event).is_compat
		       ? FUTEX_CALLS
		       : call;
}

static uint64_t argument(const struct futex_event *futex, const struct ktr_event *event,
			 const struct field *own, size_t place)
{
	return futex->arguments
		       ? field_element(futex->arguments,
				       field_bytes(futex->arguments, &event->item.record), place)
		       : number_in(event, own);
}

static void end_other_call(struct open_waits *open)
{
	open->in_other_futex_call = false;
	open->wake.lock = NULL;
}

static void on_enter(void *context, const struct ktr_event *event)
{
	const struct futex_event *futex = context;
	const struct futexes *futexes = futex->futexes;
	enum futex_call call = call_of(futex, event);

	if (call == FUTEX_CALLS)
		return;
	struct wait *stale = find_wait(waits_of(event), NULL);
	uint64_t address = argument(futex, event, futex->address, 0);
	uint32_t operation = argument(futex, event, futex->operation, calls[call].operation_place);
	bool is_shared = !(operation & FUTEX_PRIVATE_FLAG);

	if (stale)
		close_wait(futexes->locks, stale, NULL);
	end_other_call(waits_of(event));
	if (call == CALL_FUTEX)
		enter_futex(futexes, event, address, operation,
			    argument(futex, event, futex->value, 2));
	else if (call == CALL_WAKE)
		enter_wake(futexes, event, address, is_shared, true);
	else if (call == CALL_WAIT)
		enter_wait(futexes, event, address, is_shared, NULL);
	else /* its addresses are in the program's memory */
		open_wait(futexes->locks, event, futexes->locks->any_of, NULL, true);
}

static void on_exit_event(void *context, const struct ktr_event *event)
{
	const struct futex_event *futex = context;
	struct locks *locks = futex->futexes->locks;
	enum futex_call call = call_of(futex, event);

	if (call == FUTEX_CALLS)
		return;
	struct open_waits *open = waits_of(event);
	struct wait *wait = find_wait(open, NULL), lone = {.lock = locks->unknown};

	release_settle(locks, event->task);
	if (wait || (!open->in_other_futex_call && call != CALL_WAKE))
		close_wait(locks, wait ? wait : &lone, event);
	end_other_call(open);
}

static bool was_enabled(const struct model *model, const struct format *format)
{
	array_each (buffer, &model->meta->buffers)
		if (format && ids_contain(&buffer->enabled, format->id))
			return true;
	return false;
}

static void listen_for(struct futexes *futexes, enum futex_call call, const char *name,
		       event_handler *handle)
{
	struct model *model = futexes->locks->model;
	const struct format *format = model_format(model, name);
	struct futex_event *futex = arena_new(model->arena, struct futex_event);

	*futex = (struct futex_event){futexes, call, .number = format_field(format, "id"),
				      .arguments = format_field(format, "args")};
	if (call != FUTEX_CALLS) {
		futex->address = format_field(format, "uaddr");
		futex->operation = format_field(format, calls[call].operation_field);
		futex->value = format_field(format, "val");
		futexes->has_own_events[call] |= was_enabled(model, format);
	}
	model_listen(model, format, handle, futex);
}

static bool has_wakeups(const struct model *model)
{
	const struct format *waking = model_format(model, "sched:sched_waking");
	const struct census *census = &model->stream->source->foreseen;

	return waking && (was_enabled(model, waking) || !census->events ||
			  census_of_kind(census, waking->id));
}

void futexes_start(struct locks *locks)
{
	struct arena *arena = locks->model->arena;
	struct futexes *futexes = arena_new(arena, struct futexes);

	*futexes = (struct futexes){
		.locks = locks,
		.names = {arena_format(arena, "futex"), arena_format(arena, "futex_time64")},
		.has_wakeups = has_wakeups(locks->model),
	};
	for (enum futex_call call = 0; call < FUTEX_CALLS; call++) {
		for (const char *const *name = calls[call].names; *name; name++) {
			listen_for(futexes, call,
				   arena_format(arena, "syscalls:sys_enter_%s", *name), on_enter);
			listen_for(futexes, call,
				   arena_format(arena, "syscalls:sys_exit_%s", *name),
				   on_exit_event);
		}
	}
	syscall_names_start(locks->model);
	listen_for(futexes, FUTEX_CALLS, "raw_syscalls:sys_enter", on_enter);
	listen_for(futexes, FUTEX_CALLS, "raw_syscalls:sys_exit", on_exit_event);
}
