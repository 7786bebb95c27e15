/*
 * The perf events of a recording, and the rings that they write to.
 *
 * Events are bound to CPUs where that is allowed. One that is bound to a task is switched with it,
 * copied by each clone under a lock that other tracers hold for long, and on PREEMPT_RT waits for
 * RCU at each exit.
 */
#pragma once

#include <pthread.h>

#include "base/map.h"
#include "capture/part.h"
#include "capture/perf/pid_filter.h"
#include "capture/perf/ring.h"
#include "symbols/unwind/machine.h"

enum tap_role {
	TAP_TASKS,    /* mappings, forks, exits and names */
	TAP_HEIRS,    /* the same of the tasks that have inherited events, to find those without */
	TAP_STACK,    /* a stack at a tracepoint */
	TAP_GLIMPSE,  /* on a lean CPU, the registers and the innermost frames at a switch */
	TAP_EXAMPLE,  /* and the whole stack at some of those */
	TAP_SAMPLE,   /* a stack by a timer or counter */
	TAP_PROBE,    /* a uprobe's event, perhaps with its stack */
	TAP_ARRIVAL,  /* a chosen task comes to a dormant CPU */
	TAP_IDENTITY, /* a tracepoint that shows ftrace's id for the running thread */
	TAP_NEW_TASK, /* one that shows it for a thread just made */
};

/* Each CPU has one of each, so that a flood of stacks cannot push out a mapping. */
enum ring_role {
	RING_TASKS,
	RING_STACKS,
	RING_PROBES,
	RING_ROLES,
};

enum cpu_mode {
	CPU_LEAN = 1,    /* it switches too often for a whole stack each time */
	CPU_DORMANT = 2, /* it is reserved, and no chosen task has run there: it takes no samples */
};

/* One kind of event. It is opened for each CPU, and if `by_task` for each thread that exists. */
struct tap {
	enum tap_role role;
	enum ring_role ring;
	struct perf_event_attr attr;
	bool by_task;
	const char *pid_field; /* what the pid filter tests, if the tap is bound to CPUs; or NULL */
	char *filter;          /* or NULL */
	unsigned needs_modes, shuns_modes; /* it is on where a CPU has all and none of these */
	uint32_t number;                   /* its place among the kinds */
	bool counts_time;
	bool is_of_switches;
	bool spares_recorder; /* as ftrace does with the event itself */
	bool comes_twice;     /* the kernel also gives it to the task that it is about */
};

struct tap_event {
	int fd;
	uint64_t id;
	struct tap *tap;
	size_t ring; /* an index */
	bool waits_for_exec;
};

/* Start one with the first group of members, of which only `targets` and `clock` are needed. */
struct taps {
	const struct part_targets *targets;
	const struct ids *cpus;        /* where to record; empty for all */
	const struct machine *machine; /* NULL to copy no stacks */
	struct pid_filter *pid_filter; /* NULL to bind every kind to the chosen tasks */
	clockid_t clock;
	uint32_t copy_size; /* of a user stack; 0 for the usual ones */
	bool takes_stacks, takes_probes, names_code, tells_of_data;
	bool has_task_events; /* some kind will be bound to tasks in any case */

	bool by_cpu;      /* the kinds that can be are bound to CPUs */
	bool pins_events; /* each task keeps its own: see tasks_can_keep_their_events() */
	bool may_overlap; /* a task may have inherited an event, and been given it too */
	size_t ring_size;
	ARRAY(struct ring) rings; /* RING_ROLES for each CPU; those that are not needed stay shut */
	ARRAY(uint8_t) modes;     /* by CPU */
	ARRAY(int) anchors;       /* events that are off, and hold a uprobe in every process */
	struct ids threads;       /* of the processes of -P */
	ARRAY(struct tap *) kinds;
	ARRAY(struct tap_event) events;
	struct map by_id;                /* perf's id of an event to its tap */
	ARRAY(struct tap_event) retired; /* by the last taps_refilter(); `closer` closes them */
	pthread_t closer;
	bool has_closer;
};

/*
 * At a switch between relatives the kernel swaps their inherited events, and takes a uprobe out of
 * a process when the one that has its events exits. From Linux 6.12 on, that can be forbidden.
 */
bool tasks_can_keep_their_events(void);

/* Makes the rings, and follows tasks. `ring_size` may be 0. */
int taps_open(struct taps *taps, uint64_t ring_size, struct error *err);
/* Opens a kind, switched off. Returns -1 with errno set, and leaves the rest as it was. */
int taps_add(struct taps *taps, const struct tap *wanted, const char *filter);
/* Keeps a uprobe in every process, for as long as the taps last. Returns -1 with errno set. */
int taps_anchor(struct taps *taps, uint32_t id);
void taps_drop_anchors(struct taps *taps);
/* Takes back the kinds from this number on, which must never have been on. */
void taps_drop_from(struct taps *taps, size_t kind);
/* For errno, as the functions here leave it. */
int taps_fail(struct error *err);
/* A number in /proc/sys/kernel, or 0. */
long long kernel_setting(const char *name);

/* These open the kinds that are due, and turn them on. They return -1 with errno set. */
int taps_add_task(struct taps *taps, pid_t thread);
/* In the place of those that the CPU has lost. `threads` are all that have events of their own. */
int taps_add_cpu(struct taps *taps, uint32_t cpu, const struct ids *threads);
/* After a change to the pid filter, which the kernel takes only from a new event. */
int taps_refilter(struct taps *taps);
/* Whether any kind has that filter. */
bool taps_filter_pids(const struct taps *taps);
/* Whether tasks' events are there for the CPU. Those stay while it is offline. */
bool taps_serve_tasks_on(const struct taps *taps, uint32_t cpu);
/* Closes the events of the tasks that have ended, with all their offspring. */
void taps_prune(struct taps *taps);

/* Turns on those that follow tasks, or the others. */
void taps_enable(struct taps *taps, bool tasks);
/* Turns events on and off to suit. False when out of memory. */
bool taps_set_mode(struct taps *taps, uint32_t cpu, enum cpu_mode mode, bool is_set);
void taps_disable(struct taps *taps);
/* The time on the records' clock. */
uint64_t taps_now(const struct taps *taps);
/* The records that a ring had no room for, by the kernel's counters; 0 if it keeps none. */
uint64_t taps_lost(const struct taps *taps, const struct ring *ring);
void taps_close(struct taps *taps);

static inline bool taps_record_on(const struct taps *taps, uint32_t cpu)
{
	return !taps->cpus || !taps->cpus->count || ids_contain(taps->cpus, cpu);
}

static inline unsigned taps_modes(const struct taps *taps, uint32_t cpu)
{
	return cpu < taps->modes.count ? taps->modes.items[cpu] : 0;
}

static inline bool taps_bind_tasks(const struct taps *taps)
{
	return !taps->targets->whole_machine && (!taps->by_cpu || taps->has_task_events);
}

static inline enum ring_role role_of_ring(const struct taps *taps, const struct ring *ring)
{
	return (enum ring_role)((ring - taps->rings.items) % RING_ROLES);
}
