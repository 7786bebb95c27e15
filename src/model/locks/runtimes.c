/*
 * The locks that Java and Python make of condition variables. A wait's address is then that of a
 * thread or of a part of the lock, so each process has one lock of each kind, to stand for them.
 */
#include "base/patterns.h"
#include "model/locks/state.h"
#include "model/stacks/stacks.h"

/* So many of Java's frames tell one way of parking from another. */
#define PARKING_FRAMES 5
/* A waker has held a lock, and not merely passed a wakeup on, if awake for this part of the wait.
 */
#define AWAKE_PART 8
/* A place is a lock's after so many such waits, if they are this part of its time. */
#define FEWEST_HANDOVERS 3
#define HANDOVER_PART 4

enum {
	MONITORS,
	JAVA_LOCKS,
	IDLE_PARKS,
	IDLE_JVM,
	GIL,
	RUNTIME_LOCKS
};

static const struct ktr_verdict verdicts[RUNTIME_LOCKS] = {
	[MONITORS] = {"[Java monitors]", "monitor"},
	[JAVA_LOCKS] = {"[Java ReentrantLocks]", "java-lock"},
	[IDLE_PARKS] = {"[Java parks]", "park"},
	[IDLE_JVM] = {"[JVM's idle threads]", "park"},
	[GIL] = {"[Python GIL]", "gil"},
};

struct runtime {
	struct lock *locks[RUNTIME_LOCKS];
	struct map *places; /* by stack */
};

/* Where Java's threads park, be it for a lock or for work: the JVM's frames are the same. */
struct parking_place {
	struct runtime *runtime;
	struct lock *lock;
	struct ktr_verdict verdict;
	bool is_lock;
	uint64_t total_ns, handed_over_ns, handovers;
};

static const struct ktr_function *frame_of(const struct ktr_stack *stack, size_t frame)
{
	return stack && frame < stack->depth ? stack->frames[frame] : NULL;
}

/* Only compiled Java has names, and only with a perf map. */
static enum runtime_wait read_java(const struct ktr_stack *stack, size_t first)
{
	static const char *const idle[] = {"*$ConditionObject*",
					   "*$ConditionNode*",
					   "*FutureTask*await*",
					   "*ForkJoinPool*awaitWork*",
					   "*CountDownLatch*",
					   "*SynchronousQueue*",
					   NULL};
	static const char *const locks[] = {"*concurrent?locks?Reentrant*",
					    "*concurrent?locks?StampedLock*", NULL};

	for (size_t i = first; frame_of(stack, i); i++) {
		if (matches_any(stack->frames[i]->name, idle))
			return WAIT_IDLE_PARK;
		if (matches_any(stack->frames[i]->name, locks))
			return WAIT_JAVA_LOCK;
	}
	return WAIT_PARK;
}

struct runtime_reading runtime_read(struct model *model, const struct ktr_stack *stack)
{
	static const char *const monitors[] = {"ObjectMonitor::[Ee]nter*",
					       "ObjectMonitor::[Rr]eenter*", NULL};
	static const char *const gil[] = {"take_gil*", "drop_gil*", NULL};

	for (size_t i = 0; frame_of(stack, i); i++) {
		const char *name = stack->frames[i]->name;
		/* The next frame is the wrapper of this native method. */
		size_t java = MIN(i + 2, stack->depth);

		if (matches_any(name, monitors))
			return (struct runtime_reading){WAIT_MONITOR};
		if (starts_with(name, "PosixSemaphore::"))
			return (struct runtime_reading){WAIT_JVM_WORK};
		if (matches_any(name, gil))
			return (struct runtime_reading){WAIT_GIL};
		if (!strcmp(name, "Unsafe_Park"))
			return (struct runtime_reading){
				read_java(stack, java),
				stack_of_frames(model, stack->frames + java,
						MIN(stack->depth - java, PARKING_FRAMES), false)};
	}
	return (struct runtime_reading){WAIT_PLAIN};
}

static struct runtime *runtime_of(struct locks *locks, const struct ktr_task *task)
{
	struct arena *arena = locks->model->arena;
	struct runtime *runtime = arena_map_at(arena, locks->runtimes,
					       lock_space_of(locks->model, task), sizeof(*runtime));

	for (size_t i = 0; !runtime->places && i < RUNTIME_LOCKS; i++)
		runtime->locks[i] = lock_new(locks, verdicts[i].name);
	runtime->places = runtime->places ?: arena_map(arena);
	return runtime;
}

static struct parking_place *place_of(struct locks *locks, struct runtime *runtime,
				      const struct ktr_stack *stack)
{
	struct arena *arena = locks->model->arena;
	struct parking_place *place =
		arena_map_at(arena, runtime->places, (uintptr_t)stack, sizeof(*place));

	if (!place->runtime) {
		*place = (struct parking_place){runtime, lock_new(locks, verdicts[IDLE_PARKS].name),
						verdicts[IDLE_PARKS]};
		*arena_push(arena, &locks->parking_places) = place;
	}
	return place;
}

static bool has_parked_at(const struct parking *parking, const struct parking_place *place)
{
	for (size_t i = 0; i < COUNT_OF(parking->places); i++)
		if (parking->places[i] == place)
			return true;
	return false;
}

/*
 * Those who wait for a lock are woken by each other: by one that parks at the same place, or that
 * they have woken from the like. So are idle workers, but only just after one was given work.
 */
static void judge(struct parking_place *place, const struct ktr_span *span,
		  const struct ktr_stack *way, const struct ktr_task *waker)
{
	struct parking *own = &span->task->thread->waits->parking;
	const struct parking *other = waker && waker->thread && waker->thread->waits
					      ? &waker->thread->waits->parking
					      : NULL;
	uint64_t end = span->start_ns + span->duration_ns;
	bool is_peer = other && (has_parked_at(other, place) ||
				 (other->waker == span->task && other->way == way));

	own->awake_since = is_peer ? other->awake_since : end;
	own->waker = waker;
	own->way = way;
	if (!has_parked_at(own, place))
		own->places[own->place_count++ % COUNT_OF(own->places)] = place;
	place->total_ns += span->duration_ns;
	if (is_peer && end - own->awake_since >= span->duration_ns / AWAKE_PART) {
		place->handovers++;
		place->handed_over_ns += span->duration_ns;
	}
	place->is_lock = place->handovers >= FEWEST_HANDOVERS &&
			 place->handed_over_ns >= place->total_ns / HANDOVER_PART;
	place->verdict = verdicts[place->is_lock ? JAVA_LOCKS : IDLE_PARKS];
}

static const struct ktr_task *waker_of(const struct wait *wait)
{
	const struct hold_log *log = wait->lock->log;

	return log && hold_log_end(log) > wait->opening.ts
		       ? log->holds.items[log->holds.count - 1].holder
		       : NULL;
}

static const char *interned(const struct locks *locks, const char *text)
{
	return arena_intern(locks->model->arena, bytes_of(text));
}

/* Python's own condition variables are the GIL's, and a stripped one still exports this name. */
static bool is_in_python_runtime(const struct lock *lock)
{
	return starts_with(lock->name, "_PyRuntime+");
}

void runtime_claim(struct locks *locks, const struct wait *wait, struct runtime_reading reading,
		   struct ktr_span *span, struct ktr_lock *details)
{
	static const int by_wait[] = {[WAIT_MONITOR] = MONITORS,  [WAIT_JAVA_LOCK] = JAVA_LOCKS,
				      [WAIT_PARK] = IDLE_PARKS,   [WAIT_IDLE_PARK] = IDLE_PARKS,
				      [WAIT_JVM_WORK] = IDLE_JVM, [WAIT_GIL] = GIL,
				      [WAIT_PLAIN] = GIL};

	if (!span->is_paired || (reading.wait == WAIT_PLAIN && !is_in_python_runtime(wait->lock)) ||
	    (strcmp(details->kind, "condvar") != 0 && reading.wait != WAIT_JVM_WORK) ||
	    wait->lock->in_kernel)
		return;
	struct runtime *runtime = runtime_of(locks, span->task);
	struct lock *lock = runtime->locks[by_wait[reading.wait]];

	details->verdict = &verdicts[by_wait[reading.wait]];
	details->kind = interned(locks, details->verdict->kind);
	if (reading.wait == WAIT_PARK) {
		struct parking_place *place = place_of(locks, runtime, span->stack);

		judge(place, span, reading.way, waker_of(wait));
		lock = place->lock;
		details->verdict = &place->verdict;
	}
	span->identity = details->lock = lock;
	span->name = lock->name;
	details->address = 0;
	details->lock_and_kind = lock_and_kind(locks, lock, details->kind);
}

void runtimes_finish(void *context)
{
	struct locks *locks = context;

	array_each (entry, &locks->parking_places) {
		const struct parking_place *place = *entry;
		struct lock *same = place->runtime->locks[place->is_lock ? JAVA_LOCKS : IDLE_PARKS];

		lock_set_alias(locks->model, place->lock, place->runtime->locks[IDLE_PARKS]);
		lock_set_alias(locks->model, place->lock->kinds,
			       lock_and_kind(locks, same, interned(locks, place->verdict.kind)));
	}
}
