/* What the passes of `why` find, as its own files see it. */
#pragma once

#include "engine/run.h"
#include "model/sched/history.h"
#include "views/why/why.h"

#define MOST_DETOURS 64
/* Whatever is a smaller part of a span gets no row of its own. */
#define SMALLEST_SHARE 50

/* A tree of one span uses the first alone. */
enum group {
	GROUP_SLOW,
	GROUP_TYPICAL,
	GROUPS,
};

enum role {
	ROLE_STATE,  /* what a thread was doing */
	ROLE_PART,   /* of that: in which call, or behind whom */
	ROLE_SAMPLE, /* the same, estimated from samples */
};

/* Stretches that agree in all of this are summed up. It has no padding. */
struct branch_key {
	struct branch *parent;
	const struct ktr_task *task;
	const struct ktr_task *other;  /* the waker, or who had the CPU */
	const char *irq;               /* the waker, if that was an interrupt */
	const char *text;              /* "on a pipe in fetch"; may be empty */
	const struct ktr_stack *stack; /* NULL unless stacks stay apart */
	const char *waking;            /* where the waker was, or the packet that it was */
	uint16_t cause, role, stall, is_boosted;
	int32_t priority, own_priority; /* of `other` if it had the CPU, else of `task` */
};

static inline enum cause shown_cause(const struct branch_key *is)
{
	return !is->stall ? is->cause : is->stall < STALL_RECLAIM ? CAUSE_FAULT : CAUSE_RECLAIM;
}

/* Whether it is a task that had the CPU. */
static inline bool is_rival(const struct branch_key *is)
{
	return is->other && is->cause != CAUSE_BLOCKED;
}

/* Its children, if it has any, add up to it. */
struct branch {
	struct branch_key is;
	ARRAY(struct branch *) children;
	uint64_t ns[GROUPS], count[GROUPS];
	uint64_t retransmits;
	bool has_more_retransmits; /* than the model counts */
	struct stretch longest;
};

struct grove {
	struct ktr_run *run;
	const struct why_question *question;
	struct findings *findings;
	size_t detours_taken; /* in this pass; any others are for the next */
	bool trusts_wakers;
	struct map *branches, *readings;
};

struct explained {
	const char *kind, *name; /* `name` is NULL for a thread's interval */
	const char *remark;      /* or NULL */
	uint32_t task_number, cpu;
	uint64_t start, end;
	bool starts_at_the_time; /* that --at gives */
	bool is_of_goroutine;
	uint64_t wakers_left;
	uint64_t whole_ns; /* of the span that it is, or is a detour from */

	const struct ktr_task *task; /* in the latest pass */
	uint64_t done;               /* explained up to here */
	struct branch root;
};

/* The spans that have the name of the first that is explained. */
struct contrast {
	const char *name;
	uint64_t count, median_ns;
	uint64_t slow_from, typical_from, typical_to; /* `slow_from` is 0 if there is no contrast */
	uint64_t stride, typical_seen;                /* of many typical ones, a share is enough */
	uint64_t members[GROUPS];
	struct branch root;
};

struct findings {
	const char *span; /* NULL for a thread's interval alone */
	ARRAY(struct explained) cases;
	/*
	 * Wakers that did more during one wait than their history holds. The next pass explains
	 * each as it goes, like a span.
	 */
	struct explained detours[MOST_DETOURS];
	size_t detour_count;
	struct contrast contrast;
	struct history_options trace;
	uint64_t unpaired;
	bool keeps_to_command; /* spans of tasks that were not recorded as such are left out */
	bool has_left_others_out, has_left_minor_out, has_lost_spans;
};

extern const struct ktr_plugin why_survey;

/* Whether a span is of a task that the question is about. */
bool why_considers(const struct why *why, const struct model *model, const struct ktr_span *span);

/* Explains a span further, up to `to`, and follows its wakers. */
void causes_add(struct grove *grove, struct explained *one, uint64_t to);
/* Adds a whole span, by cause first and without its wakers. */
void causes_add_to_contrast(struct grove *grove, struct contrast *contrast, enum group group,
			    const struct ktr_span *span);
/* Once all is added: shares out time by samples, and sorts the longest first. */
void causes_settle(struct branch *root);

/* What completes a cause's word: "on a pipe in fetch". Empty if nothing is known. */
const char *words_for_sleep(struct grove *grove, const struct activity *is);
const char *words_for_code(struct grove *grove, const struct activity *is);
/* The program's own function, or else the innermost one if that is another. */
const char *words_for_sample(struct grove *grove, const struct ktr_stack *stack, bool innermost);
const char *words_for_doubt(enum doubt doubt);
const char *words_for_limit(struct grove *grove, const struct activity *is);
/* "in notify", or "a packet from 10.0.0.2:53 on eth0". NULL if nothing is known. */
const char *words_for_waking(struct grove *grove, const struct awakening *woken);
/* For a task that gave way late, at this stack or NULL. NULL if it was not in the kernel. */
const char *words_for_hold(struct grove *grove, const struct ktr_stack *stack);
enum stall stall_at(struct grove *grove, const struct ktr_stack *stack);

/* A branch as a row: one with the parts that are all there is to it. */
struct wording {
	const char *detail;        /* for machines: all that is known */
	const char *line;          /* for people: the cause in words, and what its children lack */
	const struct branch *last; /* whose children follow */
	const char *state;         /* the line without its waker */
};

/* "nginx-812", or "ktr's own ktr-reader-77". */
const char *words_for_task(struct ktr_run *run, const struct ktr_task *task);
const char *cause_name(enum cause cause);
struct wording wording_of(struct ktr_run *run, const struct branch *branch, bool children_follow);
/* "woken by nginx-812 in notify", or "". */
const char *wording_of_waker(struct ktr_run *run, const struct branch *branch);
/* The samples within a traced call may name that very function, as their place or innermost. */
bool repeats_a_part_above(const struct branch *branch);
const char *joined(struct ktr_run *run, const char *first, const char *gap, const char *second);
const char *wording_sentence(struct ktr_run *run, const struct explained *one);

void why_make_tables(struct ktr_run *run, const struct why *why);
