/* What the files of the spans `timer` and `timerlat` share. */
#pragma once

#include "model/spans.h"

/* The names of a `timer`, by its task's policy. A deadline task is a real-time one. */
#define REAL_TIME_TIMER "real-time"
#define ORDINARY_TIMER "ordinary"

/* The span starts when the timer is due. */
struct timer_span {
	struct ktr_span span;
	uint32_t cpu;      /* that the timer expired on; the span's is the one that the task got */
	uint64_t fired_at; /* when its callback began, which then woke the task; within the span */
	bool is_soft;      /* in a softirq, as for ordinary tasks on PREEMPT_RT */
};
