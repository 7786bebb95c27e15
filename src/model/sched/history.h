/*
 * The recent past of each thread and each CPU, as stretches that follow one another without a gap.
 * The oldest are forgotten as soon as no one needs them, and when memory is short.
 */
#pragma once

#include "model/model.h"

enum cause {
	CAUSE_RUNNING,
	CAUSE_IRQ,
	CAUSE_SOFTIRQ,
	CAUSE_RUNQUEUE,
	CAUSE_BLOCKED,
	CAUSE_UNKNOWN,
	/* No thread's past has these: they are made of others as a span is explained. */
	CAUSE_THROTTLED,
	CAUSE_STEAL,
	CAUSE_TIMER,
	CAUSE_FAULT,
	CAUSE_RECLAIM,
	CAUSES,
};

/* What a thread that runs or sleeps is doing for the sake of memory. */
enum stall {
	STALL_NONE,
	STALL_FAULT,
	STALL_FILE_FAULT,
	STALL_SWAP_FAULT,
	STALL_RECLAIM,
	STALL_CGROUP_RECLAIM,
	STALL_COMPACTION,
};

/* What throttles a thread. */
enum limit {
	LIMIT_QUOTA = 1,
	LIMIT_REAL_TIME,
	LIMIT_DEADLINE,
};

/* How many names of a throttled cgroup's path are recorded, from its own upwards. */
#define CGROUP_NAMES 6

enum doubt {
	DOUBT_NONE,
	DOUBT_NO_SWITCHES,
	DOUBT_HIDDEN, /* by a pid filter */
	DOUBT_LOST,
	DOUBT_MISSING, /* a switch, although no loss is recorded */
	DOUBT_UNSEEN,  /* no event has shown its state yet */
	DOUBT_FORGOTTEN,
	DOUBT_EXITED,
	DOUBT_IDLE,
	DOUBT_GOROUTINE,
};

enum awaited {
	AWAITS_NOTHING_KNOWN,
	AWAITS_KERNEL_LOCK,
	AWAITS_USER_LOCK,
	AWAITS_DISK,
	AWAITS_BIRTH,
	AWAITS_WRITEBACK,
};

/* It has no padding, so that two compare as bytes. */
struct activity {
	uint8_t cause, doubt, awaited, stall, limit;
	uint8_t idle_state;    /* of a CPU: one more than the kernel's number, or 0 */
	uint8_t is_switch_due; /* of a CPU: its task was to give way when this ended */
	uint8_t is_boosted;    /* to `priority`, by a waiter for its lock */
	uint32_t cpu;
	int32_t priority;
	intptr_t own_priority;               /* without that boost */
	const char *irq;                     /* that ran, or that ended a sleep */
	const struct ktr_task *other;        /* who ended a sleep; of a CPU, who had it */
	const struct ktr_function *function; /* the innermost traced call */
	const struct ktr_stack *stack;       /* where it left the CPU, or a sample's */
	const char *sleep_state, *syscall;
	const char *object, *object_kind; /* a lock and its kind, or a disk and the direction */
	const char *cgroup;               /* whose quota a wait is subject to, or ran out */
};

/* How a sleep ended. */
struct awakening {
	const struct ktr_stack *stack; /* of the waker */
	uint64_t sent_at;              /* a packet, by the waker; 0 for any other wakeup */
	/* A thread that serves interrupts may have done the last part, since it was itself woken.
	 */
	const struct ktr_task *relay;
	uint64_t relay_woken_at;
	const char *device, *peer; /* of a packet from another host */
	bool is_kernels_packet;    /* one from this machine that no other thread sent */
	uint32_t retransmits;
	uint32_t cpu;
};

struct stretch {
	uint64_t start, end;
	struct activity is;
	uint64_t sector, bytes; /* of the request that it waited for */
	uint64_t stolen_ns;     /* by a hypervisor; taken to be its last part */
	struct awakening woken;
};

/* In order of time. */
struct past {
	struct stretch *items;
	uint32_t first, count, capacity;
};

struct history_options {
	/* As an earlier pass found. */
	bool has_switches, sees_all_tasks, has_irq_exits;
	/* How far back it is worth remembering in any case, if that takes little room. */
	uint64_t reach_ns;
};

/* Must come before any other part of the model, so as to see each state before it changes. */
void history_start(struct model *model, struct history_options options);
/* What ended after this time is worth much room. */
void history_keep_from(struct model *model, uint64_t ts);
/* Whether there is a history, and such a time has come. */
bool history_is_kept(const struct model *model);

/* Up to the task's latest event. Its last stretch may yet grow, and a sleep gain its waker. */
const struct past *history_of_task(struct model *model, const struct ktr_task *task);
/* A time before which nothing more will be learnt of the task; 0 if it is no moment to ask. */
uint64_t history_final_until(struct model *model, const struct ktr_task *task);
/* Up to now. */
void history_update_task(struct model *model, const struct ktr_task *task);
const struct past *history_of_cpu(struct model *model, uint32_t cpu);
/* Each is a stretch of no length. */
const struct past *history_of_samples(struct model *model, const struct ktr_task *task);

/* The first part of a wait for a CPU in which the task was throttled there, if there is one. */
bool history_find_throttle(struct model *model, const struct ktr_task *task,
			   const struct stretch *wait, struct stretch *found);

/* From the part that pairs block requests: one has just completed. */
void history_note_io(const struct ktr_event *event, const struct ktr_task *submitter,
		     const char *device, const struct ktr_io *io);

static inline struct stretch *past_at(const struct past *past, uint32_t index)
{
	return &past->items[(past->first + index) & (past->capacity - 1)];
}

static inline struct stretch *past_last(const struct past *past)
{
	return past->count ? past_at(past, past->count - 1) : NULL;
}

/* The index of the first stretch that ends after `ts`, or else the count. */
uint32_t past_find(const struct past *past, uint64_t ts);

/* What bounds the memory of all pasts together. */
struct past_budget {
	struct arena *arena;
	uint64_t keep_from, reach_ns;
	size_t used;
};

struct stretch *past_add(struct past *past, struct past_budget *budget, struct stretch stretch);
void past_free(struct past *past, struct past_budget *budget);
