/* The perf events of a recording, and the rings that they write to. */
#pragma once

#include "base/map.h"
#include "capture/part.h"
#include "capture/perf/counters.h"
#include "capture/perf/ring.h"
#include "symbols/unwind/machine.h"

enum tap_role {
	TAP_TASKS,    /* mappings, forks, exits and names */
	TAP_STACK,    /* a stack at a tracepoint */
	TAP_SAMPLE,   /* a stack by a timer or counter */
	TAP_IDENTITY, /* a tracepoint that shows ftrace's id for the running thread */
	TAP_NEW_TASK, /* one that shows it for a thread just made */
};

/* One kind of event. It is opened once for each CPU, and for each thread that exists. */
struct tap {
	enum tap_role role;
	struct perf_event_attr attr;
	char *filter;    /* or NULL */
	uint32_t number; /* its place among the kinds */
	bool counts_time;
	bool comes_twice; /* the kernel also gives it to the task that it is about */
};

struct tap_event {
	int fd;
	size_t ring; /* an index */
	bool waits_for_exec;
};

/* Start one with `targets`, `cpus`, `clock`, `machine` and `takes_stacks`. */
struct taps {
	const struct part_targets *targets;
	const struct ids *cpus; /* where to take stacks; empty for all */
	clockid_t clock;
	const struct machine *machine; /* NULL to copy no stacks */
	bool takes_stacks;             /* else it only tells of tasks that come and go */
	size_t ring_size;
	bool may_overlap; /* a task may have inherited an event, and been given it too */
	/* Two for each CPU, so that a flood of stacks cannot push out a mapping. */
	ARRAY(struct ring) rings;
	struct ids threads; /* of the processes of -P */
	ARRAY(struct tap *) kinds;
	ARRAY(struct tap_event) events;
	struct map by_id; /* perf's id of an event to its tap */
};

/* Makes the rings, and follows tasks. `ring_size` may be 0. */
int taps_open(struct taps *taps, uint64_t ring_size, struct error *err);
/* When one of these fails, it leaves the rest as it was. */
int taps_add_stacks(struct taps *taps, const struct stack_request *requests, size_t count,
		    struct error *err);
int taps_add_samples(struct taps *taps, const struct counter *counter, uint64_t hz,
		     const struct warnings *warnings, struct error *err);
int taps_add_tracepoint(struct taps *taps, enum tap_role role, uint32_t id, struct error *err);

/* These open every kind that there is, and turn it on. They return -1 with errno set. */
int taps_add_task(struct taps *taps, pid_t thread);
/* In the place of any that the CPU had. `threads` are all that are followed. */
int taps_add_cpu(struct taps *taps, uint32_t cpu, const struct ids *threads);
/* Whether the CPU has events that stay while it is offline, as those of tasks do. */
bool taps_outlast_hotplug(const struct taps *taps, uint32_t cpu);
/* Closes the events of the tasks that have ended, with all their offspring. */
void taps_prune(struct taps *taps);

/* Turns on those that follow tasks, or those that take stacks. */
void taps_enable(struct taps *taps, bool tasks);
void taps_disable(struct taps *taps);
/* The time on the records' clock. */
uint64_t taps_now(const struct taps *taps);
/* The records that a ring had no room for, by the kernel's counters; 0 if it keeps none. */
uint64_t taps_lost(const struct taps *taps, const struct ring *ring);
void taps_close(struct taps *taps);

static inline bool taps_take_stacks_on(const struct taps *taps, uint32_t cpu)
{
	return taps->takes_stacks && (!taps->cpus->count || ids_contain(taps->cpus, cpu));
}

static inline bool ring_holds_tasks(const struct taps *taps, const struct ring *ring)
{
	return (ring - taps->rings.items) % 2 == 0;
}
