/* Where ktr's own threads and helper processes run, and how urgently. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "capture/plan.h"

struct topology {
	struct ids online;
	struct ids reserved; /* isolated, or nohz_full */
	struct ids started;  /* the affinity that ktr was started with */
	ARRAY(struct ids) nodes;
};

/* The work of one thread. Both lists rise, and neither is empty. */
struct cpu_group {
	struct ids serves; /* whose buffers it reads; all of one node, if it can run there */
	struct ids runs_on;
};

/* At least one. Together they serve each online CPU that is recorded, once. */
struct cpu_groups {
	struct cpu_group *items;
	size_t count;
	size_t capacity;
};

struct placement {
	struct ids cpus; /* for a thread of no group */
	struct cpu_groups readers, unwinders;
	int priority; /* for SCHED_FIFO; 0 for none */

	struct {
		struct ids cpus;
		int policy, priority, niceness, timer_slack_ns;
		bool has_huge_pages;
	} started;
	size_t online_count;
	bool can_raise; /* a priority, and so come back from the idle one */
};

enum urgency {
	URGENCY_IDLE,   /* work that can wait. It may starve: raise it before you wait for it */
	URGENCY_NORMAL, /* as ktr was started, or -r */
	URGENCY_READER, /* empties a buffer that the kernel is filling */
};

/* These fill a zeroed one, which is to be freed after a failure too. */
int topology_read(struct topology *topology, struct error *err);
/* Sets the first four members, and asks nothing of the system. */
int placement_plan(struct placement *placement, const struct topology *topology,
		   const struct plan *plan, struct error *err);
/* Plans for this machine, and notes how the calling thread runs. */
int placement_open(struct placement *placement, const struct plan *plan, struct error *err);

void topology_free(struct topology *topology);
void placement_free(struct placement *placement);

/* "0,2-5", of a list that rises. */
void describe_cpu_ranges(const struct ids *cpus, struct buffer *out);
/* Lines for --dry-run. */
void placement_describe(const struct placement *placement, bool unwinds, struct buffer *out);
/* The index of the group that serves a CPU. One that was offline gets a group too. */
size_t cpu_group_of(const struct cpu_groups *groups, uint32_t cpu);

/*
 * Places a thread or process: 0 is the calling thread, and `group` may be NULL. New threads and
 * processes inherit their maker's place. It does what the kernel allows, and is safe after a fork.
 */
void take_place(const struct placement *placement, pid_t task, const struct cpu_group *group,
		enum urgency urgency);
/* For the first thread, before there are others. Fails if what was asked for is refused. */
int place_process(const struct placement *placement, const struct plan *plan, struct error *err);
/* Gives a child of fork() what ktr was started with. */
void leave_place(const struct placement *placement);
