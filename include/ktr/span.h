/*
 * What ktr makes of events before an analysis sees them. Include <ktr/plugin.h>.
 * These structs last for the callback that they are given to.
 */
#pragma once

#include "descriptor.h"

/* Where a thread's time went. */
struct ktr_split {
	uint64_t running_ns, irq_ns, runqueue_ns, sleeping_ns;
};

struct ktr_call {
	const struct ktr_function *function;
	const struct ktr_function *caller; /* the traced call around it, or NULL */
	uint64_t self_ns;                  /* outside the traced calls within it */
	/* The duration, less that of calls of the same function within it: these add up. */
	uint64_t own_ns;
	struct ktr_split split; /* of `own_ns` */
	bool has_split;         /* the trace holds the thread's context switches */
	uint32_t depth;         /* 0 for an outermost call */
	/* An estimate of how much of the duration, and of `own_ns`, is the tracing's own doing. */
	bool has_overhead;
	uint64_t overhead_ns, own_overhead_ns;
	bool is_of_goroutine; /* it may have left its thread, whose timeline so says nothing of it
			       */
};

/* Part of a wait for a lock. Nothing records holders: this is who woke a waiter at its end. */
struct ktr_hold {
	const struct ktr_task *holder;
	uint64_t duration_ns;
	uint64_t preempted_ns;               /* of that, at least, the holder waited for a CPU */
	const struct ktr_task *preempted_by; /* or NULL */
	int32_t priority;                    /* the holder's own; lower is more urgent */
};

/* Where a holder let go. Both are NULL if the trace does not say. */
struct ktr_release {
	const struct ktr_stack *stack;
	const struct ktr_function *caller; /* the first outside the locking code */
};

/* What a runtime's lock is. It lasts for the run, and later waits may change it. */
struct ktr_verdict {
	const char *name, *kind;
};

/*
 * Processes may know one lock by several addresses, and the trace may show that late. A tally then
 * merges the rows that have `lock` or `lock_and_kind` as their key.
 */
struct ktr_lock {
	const void *lock; /* the same for every wait on one lock */
	const char *kind; /* "spinlock", "rwsem:R", "mutex", "condvar", "join", "futex"... */
	uint64_t address;
	bool in_kernel;
	const struct ktr_function *caller; /* the first outside the locking code, or NULL */
	int32_t priority;                  /* the waiter's; KTR_NO_PRIORITY if unknown */
	const struct ktr_hold *holds;      /* in order; a task that let go twice is there twice */
	size_t hold_count;
	/*
	 * The number of holds[0], from which the others count on. Waits that overlap share holds:
	 * beyond the first of each, those of one lock and number are equal.
	 */
	uint64_t first_hold;
	const struct ktr_hold *inversion;   /* the longest hold by a less urgent task, or NULL */
	const void *lock_and_kind;          /* the same for every wait of this kind on one lock */
	const struct ktr_release *releases; /* one for each hold */
	const struct ktr_verdict *verdict;  /* NULL unless the lock is Java's or Python's own */
};

/* A thread that sleeps on a lock, without a timeout. */
struct ktr_blocked {
	const struct ktr_task *task;
	const char *lock; /* its name */
	const char *kind; /* "mutex", "rwlock" or "join" */
	uint64_t address;
	uint64_t since_ns;                 /* 0 if that was before the trace */
	const struct ktr_stack *stack;     /* or NULL */
	const struct ktr_function *caller; /* as of a lock */
};

/* Each thread waits for the next, and the last for the first. The array lasts for the run. */
struct ktr_deadlock {
	const struct ktr_blocked *threads;
	size_t count;
	uint64_t seen_ns; /* when the recorder first found it */
};

#define KTR_NO_PRIORITY INT32_MIN
/* A filter for raw_syscalls: the futex calls of 32-bit programs, which have no events of their own.
 */
#define KTR_32_BIT_FUTEX_CALLS "id == 240 || id == 422 || id == 449 || id == 454 || id == 455"

/* The span runs from issue to completion. Its task is the one that asked for the I/O. */
struct ktr_io {
	const char *device;    /* "8:0" */
	const char *direction; /* "read", "write", "flush", "discard" or "other" */
	uint64_t sector, bytes;
	uint64_t queued_ns; /* before it was issued */
	uint32_t depth;     /* in flight on the device once it was issued */
	bool has_queued_ns; /* if not, events were lost meanwhile, and it is 0 */
	bool is_bio;        /* the device has no requests, as with md and dm */
	bool failed;
	bool is_passed_down; /* from dm or md, which has a span of its own for the same I/O */
	bool reached_member; /* it was seen to be passed down itself */
};

/* A number that an event carries. */
struct ktr_value {
	const char *name; /* "sys_exit.ret". It lasts, and equal ones have equal addresses */
	const struct ktr_event *event;
	const char *label; /* for ktr_tally_row() */
	uint64_t magnitude;
	bool is_negative;
};

/* The two events of a START..END, or of a span that a plugin makes. */
struct ktr_pair {
	const struct ktr_event *start, *end;
};

struct ktr_span {
	const char *kind;     /* as in a SPAN: "call", "wakeup"... or "pair" for START..END */
	const char *name;     /* equal names have equal addresses */
	const void *identity; /* what to sum it under: its function or its lock, else its name */
	const struct ktr_task *task;
	uint32_t cpu;
	/* If not, it lacks an end or events within it: count it, and use no time of it. */
	bool is_paired;
	uint64_t start_ns, duration_ns;
	const struct ktr_stack *stack; /* at its start, or NULL */
	const char *label;             /* the value of the first field that --by names, or NULL */
	int64_t result;                /* of a syscall; -1 if a connect failed */
	bool is_soft;                  /* of an irq */
	/* Set for a paired span of that kind. */
	const struct ktr_call *call;
	const struct ktr_lock *lock;
	const struct ktr_io *io;
	bool is_threaded;      /* of an irq: a turn on a CPU of a thread that handles one */
	bool is_name_presumed; /* of a syscall: the trace does not tell if its task is 32-bit */
	const struct ktr_pair *pair; /* set for a paired span of such a kind */
	/* Set for any span of the kind `file`, and of `connect` or `accept`. */
	const struct ktr_file_call *file;
	const struct ktr_connection *connection;
};

/* A function was entered, and no return is recorded: the function tracer, or a lone probe. */
struct ktr_hit {
	const struct ktr_function *function;
	const struct ktr_function *caller; /* or NULL */
	const struct ktr_event *event;
	const char *label; /* as of a span */
};

enum ktr_state {
	KTR_RUNNING,
	KTR_RUNNABLE,
	KTR_BLOCKED,
};

#define KTR_STATE_BIT(state) (1U << (state))
#define KTR_ALL_STATES (~0U)

/* A stretch of one thread's timeline, given once it is over and cut to --from and --to. */
struct ktr_interval {
	const struct ktr_task *task;
	enum ktr_state state;
	uint32_t cpu;
	uint64_t start_ns, duration_ns;
	bool is_known;    /* if not, events were lost: its end happened, and its length is 0 */
	bool is_selected; /* by task and CPU; the others are given too */
	bool open_at_start, open_at_end; /* it goes on beyond the trace or the window */
	bool is_preemption;              /* running: it ended in one; runnable: it began with one */
	bool has_migrated;               /* running: the thread last ran on another CPU */
	const char *sleep_state;         /* blocked: "S", "D"..., or "?" if unknown */
	const struct ktr_stack *stack;   /* where it left the CPU, or NULL */
	const struct ktr_task *waker;    /* blocked: NULL if unknown, or if it was an interrupt */
	const char *waker_irq;           /* blocked: that interrupt, or NULL */
	bool is_stack_estimated; /* its outer and kernel frames are those of a like switch, or
				    missing */
	/* blocked: where the waker was, if the run has the weight offwake; else NULL */
	const struct ktr_stack *waker_stack;
};

/*
 * An end of a hole: a time in which a CPU's events may be missing, through a full buffer, a pause
 * or damage to the file. Holes may overlap, on one CPU too.
 */
struct ktr_loss {
	uint32_t cpu;
	bool is_over;     /* else it opens, just after the last event that is sure */
	uint64_t time_ns; /* when it opens or closes */
	uint64_t count;   /* once it is over, how many events were lost; 0 if unknown */
};

/* A share of some CPU's time. */
struct ktr_share {
	const struct ktr_task *task;
	uint64_t duration_ns;
	int32_t priority;
};
