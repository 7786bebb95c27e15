/* The state of locks and their waiters, shared by the files that keep it. */
#pragma once

#include <sys/queue.h>

#include "model/locks/hold_log.h"
#include "model/spans.h"

#define NESTED_WAITS 6 /* a futex, a sleeping lock, its spinlock, and those of interrupts */

TAILQ_HEAD(waiters, wait);

struct lock {
	uint64_t address;
	bool in_kernel;
	bool has_strangers; /* tasks may wait for it under another address, or under none */
	bool is_two_way;    /* some task both waited for it and released it */
	const char *name;
	const char *user_kind; /* by the latest stack that told */
	struct lock *same_as;  /* what it proved to be another address of */
	uint32_t members;      /* how many others are the same as this one */
	struct lock_kind *kinds;
	struct waiters waiters;          /* oldest first */
	LIST_HEAD(, wait) unblamed;      /* those that have seen no release yet */
	struct hold_log *log;            /* while anyone waits */
	uint64_t hold_count;             /* in its earlier logs */
	const struct ktr_task *releaser; /* the latest */
	struct cycle *cycle;             /* of the deadlock that it is in, or NULL */
};

struct wait {
	struct opening opening;
	struct lock *lock;
	const char *kind; /* NULL if only the stack can tell */
	bool sleeps, is_unblamed;
	bool awaits_post;      /* it has the shape of a sem_wait, whatever its stack can tell */
	struct waiters *queue; /* the one that it is in, or NULL */
	TAILQ_ENTRY(wait) in_queue;
	LIST_ENTRY(wait) in_unblamed;
	struct ktr_hold first_hold; /* the part of it that lies within the wait */
};

struct open_waits {
	struct wait *waits[NESTED_WAITS]; /* made as needed */
	const struct lock *last_awaited, *last_released;
	/* The futex call that the task is in, if that is no wait. */
	bool in_other_futex_call;
	struct futex_wake {
		struct lock *lock; /* of those whom it wakes; NULL if they may be of two */
		bool is_shared, is_logged;
	} wake;
	struct release {
		struct lock *lock;
		uint64_t ts;
		const struct ktr_stack *stack;
	} release; /* its latest */
	/* Of a Java thread: where it has parked lately, and how the last time ended. */
	struct parking {
		const struct parking_place *places[8];
		size_t place_count;
		const struct ktr_stack *way;
		const struct ktr_task *waker;
		uint64_t awake_since; /* it, or the peers that woke it in turn */
	} parking;
};

struct locks {
	struct model *model;
	struct audience *audience;
	/* By process, and 0 for the kernel: a map from an address to its lock. */
	struct map *spaces;
	struct map *readings;
	const struct field *begin_address, *begin_flags, *end_address, *woken_pid;
	struct lock *unknown;     /* of a wait that began before the trace */
	struct lock *any_of;      /* of a futex_waitv, until a wakeup shows which */
	struct waiters strangers; /* the waits whose lock may yet prove to be another */
	struct hold_log *logs, *spare_logs;
	struct map *runtimes; /* by process */
	ARRAY(struct parking_place *) parking_places;
	struct deadlocks *deadlocks;
};

/* table.c: which lock an address is, who waits for it, and who held it. */

#define KERNEL_SPACE 0
#define SHARED_SPACE 1

struct lock *lock_new(struct locks *locks, const char *name);
uint64_t lock_space_of(const struct model *model, const struct ktr_task *task);
/* NULL if there is none, unless it is to be made. */
struct lock *lock_at(struct locks *locks, uint64_t space, uint64_t address, bool makes);
struct lock *lock_root(struct lock *lock);
/* `task` is one that has the lock at its address. */
void lock_name(struct model *model, struct lock *lock, const struct ktr_task *task);
/* One address for each lock and interned kind. */
const void *lock_and_kind(struct locks *locks, struct lock *lock, const char *kind);
void lock_set_alias(struct model *model, const void *identity, const void *same);
void locks_unite(struct locks *locks, struct lock *one, struct lock *other);

void lock_enqueue(struct locks *locks, struct wait *wait);
void lock_dequeue(struct locks *locks, struct wait *wait);
/* Whoever wakes one waiter has just let go, and so held up all. False if nobody can be waiting. */
bool lock_release(struct locks *locks, struct lock *lock, const struct ktr_task *holder);

/* locks.c: waits. */

struct open_waits *waits_of(const struct ktr_event *event);
/* The innermost at that address. With no lock named, any user lock. */
struct wait *find_wait(const struct open_waits *open, const struct lock *lock);
struct wait *open_wait(struct locks *locks, const struct ktr_event *event, struct lock *lock,
		       const char *kind, bool sleeps);
void close_wait(struct locks *locks, struct wait *wait, const struct ktr_event *end);

/* As lock_caller(), and faster. */
const struct ktr_function *caller_of(struct locks *locks, const struct ktr_stack *stack,
				     bool in_kernel);

/* releases.c */

/* The event's task lets go of the lock, and the event's stack says where. */
void release_begin(struct locks *locks, const struct ktr_event *event, struct lock *lock);
/* That is about to go in the lock's log. */
void release_note(struct locks *locks, struct lock *lock, const struct ktr_task *holder);
/* Puts the stack of the task's latest release in the log, if it has come. Takes NULL. */
void release_settle(struct locks *locks, const struct ktr_task *holder);

/* runtimes.c */

struct runtime_reading {
	enum runtime_wait {
		WAIT_PLAIN,
		WAIT_MONITOR,
		WAIT_JAVA_LOCK,
		WAIT_IDLE_PARK,
		WAIT_PARK,     /* either of those two */
		WAIT_JVM_WORK, /* its collector's threads and the like */
		WAIT_GIL,
	} wait;
	const struct ktr_stack *way; /* of a park, the innermost of Java's frames */
};

struct runtime_reading runtime_read(struct model *model, const struct ktr_stack *stack);
/* If the wait is for a runtime's lock, makes the span that lock's. */
void runtime_claim(struct locks *locks, const struct wait *wait, struct runtime_reading reading,
		   struct ktr_span *span, struct ktr_lock *details);
void runtimes_finish(void *locks);

/* deadlocks.c */

/* Someone lets go of it, so its waiters were not stuck for good. */
void deadlock_disprove(struct lock *lock);

/* futexes.c */

void futexes_start(struct locks *locks);
/* The event's task has woken one that waits on a futex. */
void futex_woken(struct locks *locks, const struct ktr_event *event, struct wait *wait);
