/* Which lock an address is, who waits for it, and who held it. */
#include <inttypes.h>

#include "model/locks/state.h"
#include "model/sched/rivals.h"
#include "model/sched/timeline.h"
#include "model/stacks/stacks.h"

struct lock_kind {
	const char *kind;
	struct lock_kind *next;
};

struct lock *lock_new(struct locks *locks, const char *name)
{
	struct lock *lock = arena_new(locks->model->arena, struct lock);

	lock->name = name ? arena_intern(locks->model->arena, bytes_of(name)) : NULL;
	TAILQ_INIT(&lock->waiters);
	return lock;
}

/* A process id that is used again stands for other memory. */
uint64_t lock_space_of(const struct model *model, const struct ktr_task *task)
{
	const struct ktr_task *leader = map_get(&model->stream->tasks.by_pid, (uint32_t)task->tgid);

	return map_pair(leader && leader->parent ? leader->number + 2 : 1, task->tgid);
}

struct lock *lock_root(struct lock *lock)
{
	while (lock->same_as) {
		if (lock->same_as->same_as)
			lock->same_as = lock->same_as->same_as;
		lock = lock->same_as;
	}
	return lock;
}

struct lock *lock_at(struct locks *locks, uint64_t space, uint64_t address, bool makes)
{
	struct arena *arena = locks->model->arena;
	struct map *known = map_get(locks->spaces, space);
	struct lock *lock = known ? map_get(known, address) : NULL;

	if (lock || !makes)
		return lock ? lock_root(lock) : NULL;
	if (!known)
		arena_require(arena, map_put(locks->spaces, space, known = arena_map(arena)));
	lock = lock_new(locks, NULL);
	lock->address = address;
	lock->in_kernel = space == KERNEL_SPACE;
	arena_require(arena, map_put(known, address, lock));
	return lock;
}

void lock_name(struct model *model, struct lock *lock, const struct ktr_task *task)
{
	if (!lock->name)
		lock->name = data_symbol_at(model, task, lock->address);
	if (!lock->name)
		lock->name = arena_format(model->arena, "0x%" PRIx64, lock->address);
}

const void *lock_and_kind(struct locks *locks, struct lock *lock, const char *kind)
{
	struct lock_kind **link = &lock->kinds;

	while (*link && (*link)->kind != kind)
		link = &(*link)->next;
	if (!*link) {
		*link = arena_new(locks->model->arena, struct lock_kind);
		(*link)->kind = kind;
	}
	return *link;
}

static struct hold_log *log_of(struct locks *locks, struct lock *lock)
{
	if (lock->log)
		return lock->log;
	if (!locks->spare_logs) {
		locks->spare_logs = arena_new(locks->model->arena, struct hold_log);
		locks->spare_logs->next_made = locks->logs;
		locks->logs = locks->spare_logs;
	}
	lock->log = locks->spare_logs;
	locks->spare_logs = lock->log->next_spare;
	hold_log_restart(lock->log, lock->hold_count);
	return lock->log;
}

static void drop_log(struct locks *locks, struct lock *lock)
{
	struct hold_log *log = take(lock->log);

	if (!log)
		return;
	lock->hold_count = log->first_number + log->holds.count;
	hold_log_restart(log, 0);
	log->next_spare = locks->spare_logs;
	locks->spare_logs = log;
}

void lock_set_alias(struct model *model, const void *identity, const void *same)
{
	if (!model->aliases)
		model->aliases = arena_map(model->arena);
	arena_require(model->arena, map_put(model->aliases, (uintptr_t)identity, (void *)same));
}

void locks_unite(struct locks *locks, struct lock *one, struct lock *other)
{
	struct lock *kept = one->members >= other->members ? one : other;
	struct lock *gone = kept == one ? other : one;

	release_settle(locks, gone->releaser);
	if (gone->log)
		hold_log_merge(locks->model->arena, log_of(locks, kept), gone->log);
	drop_log(locks, gone);
	gone->same_as = kept;
	kept->members += gone->members + 1;
	kept->is_two_way |= gone->is_two_way;
	kept->releaser = kept->releaser ?: gone->releaser;
	kept->user_kind = kept->user_kind ?: gone->user_kind;
	lock_set_alias(locks->model, gone, kept);
	for (const struct lock_kind *kind = gone->kinds; kind; kind = kind->next)
		lock_set_alias(locks->model, kind, lock_and_kind(locks, kept, kind->kind));
}

/* When the oldest wait began that is, or may be, for this lock. UINT64_MAX if there is none. */
static uint64_t awaited_since(const struct locks *locks, const struct lock *lock)
{
	const struct wait *own = TAILQ_FIRST(&lock->waiters);
	const struct wait *stranger = lock->has_strangers ? TAILQ_FIRST(&locks->strangers) : NULL;

	return MIN(own ? own->opening.ts : UINT64_MAX,
		   stranger ? stranger->opening.ts : UINT64_MAX);
}

void lock_enqueue(struct locks *locks, struct wait *wait)
{
	struct lock *lock = wait->lock;

	wait->queue = lock->has_strangers ? &locks->strangers : &lock->waiters;
	wait->is_unblamed = true;
	wait->first_hold = (struct ktr_hold){0};
	TAILQ_INSERT_TAIL(wait->queue, wait, in_queue);
	LIST_INSERT_HEAD(&lock->unblamed, wait, in_unblamed);
}

void lock_dequeue(struct locks *locks, struct wait *wait)
{
	struct lock *lock = lock_root(wait->lock);

	if (!wait->queue)
		return;
	TAILQ_REMOVE(wait->queue, wait, in_queue);
	wait->queue = NULL;
	if (wait->is_unblamed)
		LIST_REMOVE(wait, in_unblamed);
	if (awaited_since(locks, lock) == UINT64_MAX)
		drop_log(locks, lock);
}

static struct ktr_hold hold_since(struct model *model, const struct ktr_task *holder, uint64_t ts)
{
	struct ktr_hold hold = {holder, model->now - ts, .priority = timeline_priority(holder)};

	hold.preempted_ns = rivals_of_task(model, holder, ts, &hold.preempted_by);
	return hold;
}

bool lock_release(struct locks *locks, struct lock *lock, const struct ktr_task *holder)
{
	struct model *model = locks->model;
	uint64_t since = awaited_since(locks, lock);

	if (since == UINT64_MAX)
		return false;
	struct hold_log *log = log_of(locks, lock);
	struct ktr_hold hold = hold_since(model, holder, MAX(since, hold_log_end(log)));

	release_note(locks, lock, holder);
	hold_log_trim(log, since);
	hold_log_add(model->arena, log, hold, model->now);
	for (struct wait *wait; (wait = LIST_FIRST(&lock->unblamed));) {
		LIST_REMOVE(wait, in_unblamed);
		wait->is_unblamed = false;
		if (hold.preempted_ns)
			wait->first_hold = hold_since(model, holder, wait->opening.ts);
	}
	return true;
}
