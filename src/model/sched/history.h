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
	CAUSES,
};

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
};

enum awaited {
	AWAITS_NOTHING_KNOWN,
	AWAITS_KERNEL_LOCK,
	AWAITS_USER_LOCK,
	AWAITS_DISK,
	AWAITS_BIRTH,
};

/* It has no padding, so that two compare as bytes. */
struct activity {
	uint16_t cause, doubt;
	uint32_t awaited;
	uint32_t cpu;
	int32_t priority;
	const char *irq;                     /* that ran, or that ended a sleep */
	const struct ktr_task *other;        /* who ended a sleep; of a CPU, who had it */
	const struct ktr_function *function; /* the innermost traced call */
	const struct ktr_stack *stack;       /* where it left the CPU, or a sample's */
	const char *sleep_state, *syscall;
	const char *object, *object_kind; /* a lock and its kind, or a disk and the direction */
};

struct stretch {
	uint64_t start, end;
	struct activity is;
	uint64_t sector, bytes; /* of the request that it waited for */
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

/* Up to the task's latest event. Its last stretch may yet grow, and a sleep gain its waker. */
const struct past *history_of_task(struct model *model, const struct ktr_task *task);
/* A time before which nothing more will be learnt of the task; 0 if it is no moment to ask. */
uint64_t history_final_until(struct model *model, const struct ktr_task *task);
/* Up to now. */
void history_update_task(struct model *model, const struct ktr_task *task);
const struct past *history_of_cpu(struct model *model, uint32_t cpu);
/* Each is a stretch of no length. */
const struct past *history_of_samples(struct model *model, const struct ktr_task *task);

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
