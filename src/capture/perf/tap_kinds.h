/* What each kind of tap asks of the kernel. One that fails leaves the rest as it was. */
#pragma once

#include "capture/perf/counters.h"
#include "capture/perf/taps.h"

/* Every record takes this much of its ring, and time to copy. Events come far more often. */
#define STACK_COPY_AT_EVENT 8192
#define STACK_COPY_AT_SAMPLE 32768

/* How much of a stack a glimpse copies. */
#define GLIMPSE_SIZE 1024

enum stack_style {
	STACKS_WHOLE,
	STACKS_ON_BUDGET, /* whole, until a CPU is made lean */
	STACKS_OF_USER,   /* beside ftrace's of the kernel */
};

int taps_add_stacks(struct taps *taps, const struct event_requests *requests,
		    enum stack_style style, struct error *err);
int taps_add_probes(struct taps *taps, const struct event_requests *requests, struct error *err);
int taps_add_samples(struct taps *taps, const struct counter *counter, uint64_t hz,
		     const struct warnings *warnings, struct error *err);
/* For TAP_IDENTITY, TAP_ARRIVAL, and TAP_NEW_TASK. */
int taps_add_tracepoint(struct taps *taps, enum tap_role role, uint32_t id, struct error *err);

/* Any other counter would charge a sample with what the tasks before it had done. */
static inline bool counter_suits_cpus(const struct counter *counter)
{
	return counter->type == PERF_TYPE_SOFTWARE && counter->config == PERF_COUNT_SW_CPU_CLOCK;
}
