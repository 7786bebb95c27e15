/* A trace along its time axis: rows on tracks, rendered or summed up as they arrive. */
#pragma once

#include <ktr/span.h>

#include "result/listing.h"

enum track_kind {
	/* Of a CPU. */
	TRACK_CPU,
	TRACK_IRQS,
	TRACK_LOSSES,
	/* Of a thread. */
	TRACK_STATE,
	TRACK_MARKS,
	TRACK_CALLS,
	TRACK_SYSCALLS,
	TRACK_LOCKS,
	TRACK_SAMPLES,
	TRACK_EVENTS,
	/* Known by name. */
	TRACK_IO,
	TRACK_ASYNC, /* marks that may end on another thread; with a name, a plugin's spans */
	TRACK_COUNTER,
	TRACK_KINDS,
};

struct track {
	enum track_kind kind;
	uint32_t number; /* counts from 0 in order of appearance */
	uint32_t cpu;    /* of a CPU's track, or an idle task's */
	uint32_t task;   /* tells threads apart where a pid is used again */
	int32_t pid;     /* of a thread, or of the writer of a counter; else 0 */
	int32_t tgid;    /* the same as `pid` if unknown */
	bool is_over;    /* its thread has ended */
	bool is_own;     /* its thread is one of ktr's, and was not asked for */
	/* Of a thread, these are its last names, and are set just before the sink's `finish`. */
	const char *name, *process;
};

enum track_row_kind {
	ROW_SLICE,
	ROW_INSTANT,
	ROW_VALUE, /* of a counter, from `start` on */
	ROW_ARROW, /* a wakeup: from `track` at `start`, to `target` at `end` */
};

/* It lasts for the analysis, and equal ones have equal addresses. */
struct track_stack {
	size_t depth; /* never 0 */
	struct track_frame {
		const struct ktr_function *function;
		const char *name; /* which no other function has */
	} frames[];               /* innermost first */
};

/* The slices of a track arrive in the order in which they end. Names last for the analysis. */
struct track_row {
	enum track_row_kind kind;
	const struct track *track, *target;
	uint64_t start, end; /* from the start of the trace */
	const char *name;
	uint32_t depth;
	/* Another clock has timed it, so it may stick out of what lies around it by a little. */
	bool is_approximate;
	enum ktr_state state; /* KTR_RUNNING, except on a TRACK_STATE */
	const char *place;    /* the CPU that a thread ran on, or the function that it waited in */
	const char *waker;    /* who ended a sleep; both may be NULL */
	int32_t other_pid;    /* of that waker; on a TRACK_CPU, of the thread that ran; else 0 */
	double value;
	struct named_value details[2]; /* numbers or texts; an unused one has no name */
	/* If the sink wants stacks: a sample's, where a slice began, and where its waker was. */
	const struct track_stack *stack, *waker_stack;
	uint64_t period; /* of a sample */
	uint32_t cpu;    /* also of a sleep, if it takes switches */
};

/*
 * Those of a CPU arrive in order of time, but may follow its later wakeups. A thread is given as
 * its TRACK_STATE, and NULL is the idle task, or a time in which it is unknown who ran.
 */
struct track_switch {
	uint64_t ts;
	uint32_t cpu;
	const char *state; /* of the thread that leaves, as the kernel prints it: "R+", "S" */
	const struct track *next;
	const char *comm; /* of `next`, as is the priority */
	int32_t priority;
};

struct track_wakeup {
	uint64_t ts;
	uint32_t cpu;
	const struct track *waker, *woken; /* the first is NULL for an interrupt */
	const char *comm;
	int32_t priority;
	uint32_t target_cpu;
	bool is_birth, is_by_irq, is_soft;
};

struct track_list {
	struct track *const *tracks; /* by number */
	size_t count;
	uint64_t origin;   /* the start of the trace, on its clock */
	uint64_t from, to; /* the part that was selected, from the origin */
	uint64_t unknown;  /* thread states left out, since events were lost within them */
	bool sees_all;     /* else a pid filter hid other tasks, and a CPU's gaps are not idle */
};

struct track_sink {
	bool wants_details; /* and arrows */
	/* False once nothing more can be taken. */
	bool (*row)(struct track_sink *sink, const struct track_row *row);
	void (*finish)(struct track_sink *sink, const struct track_list *list);
	/*
	 * A sink that has these gets them in place of runs, states and arrows. Its TRACK_STATE rows
	 * are the times of unknown state, and the sleeps that have a place.
	 */
	bool (*switched)(struct track_sink *sink, const struct track_switch *change);
	bool (*woke)(struct track_sink *sink, const struct track_wakeup *wakeup);
	bool wants_stacks;
	bool wants_clock_times; /* rather than times from the start of the trace, as switches have
				 */
};

static inline bool track_is_of_thread(const struct track *track)
{
	return track->kind >= TRACK_STATE && track->kind <= TRACK_EVENTS;
}

static inline const char *track_kind_name(enum track_kind kind)
{
	static const char *const names[TRACK_KINDS] = {
		"cpu",   "interrupts", "losses", "state", "marks", "calls",   "syscalls",
		"locks", "samples",    "events", "io",    "async", "counter",
	};

	return names[kind];
}
