/* What stacks can be weighed by: samples, time off the CPU, calls, waits for locks, any event. */
#pragma once

#include <ktr/profile.h>

#include "model/spans.h"
#include "model/stacks/stacks.h"

/* Gets weighted stacks as they come. A sample's stack is NULL where none was recorded. */
struct scale {
	struct model *model;
	void (*add)(struct scale *scale, const struct ktr_sample *sample);
	/* For scale_date(). NULL unless someone wants to know. */
	void (*date)(struct scale *scale, const struct ktr_sample *sample, uint64_t start,
		     uint64_t end);
	/* Adds what is being held back, for a period that ends before the trace. May be NULL. */
	void (*flush)(void *context);
	void *flush_context;
	uint64_t unpaired;     /* spans and intervals left out for want of an end */
	uint64_t idle_ns;      /* left out: kernel threads that had no work */
	uint64_t others_ns;    /* left out: sleeps of bystanders, which have no stack */
	uint64_t own;          /* left out: the weight of ktr's own tasks */
	uint64_t negative;     /* events left out for a value below zero */
	uint64_t estimated_ns; /* off the CPU, under a stack that is an estimate */
	uint64_t unsampled_ns; /* on a CPU, and under "[not sampled]" */
	/* Calls back for what else makes its figures partial. May be NULL. It gets `flush_context`.
	 */
	void (*explain)(void *state, void (*note)(void *context, const char *text), void *context);
};

/*
 * Says when weight came about at the sample's place. All that is added there is shared out over
 * such times, in proportion to their samples' weights.
 */
static inline void scale_date(struct scale *scale, const struct ktr_sample *sample, uint64_t start,
			      uint64_t end)
{
	if (unlikely(scale->date) && sample->weight)
		scale->date(scale, sample, start, end);
}

static inline void scale_add(struct scale *scale, const struct ktr_sample *sample, uint64_t start,
			     uint64_t end)
{
	scale->add(scale, sample);
	scale_date(scale, sample, start, end);
}

/* Where any SPAN comes from, those that plugins make too. */
struct span_source {
	void (*listen)(void *source, const char *spec, span_handler *handle, void *context);
	void *context;
};

#define FEWEST_SAMPLES_TO_MERGE 256

/* A sum of several has its `squares`. */
static inline void sample_add(struct ktr_sample *sum, const struct ktr_sample *sample)
{
	sum->weight += sample->weight;
	sum->count += sample->count;
	sum->squares += sample->count > 1 ? sample->squares
					  : (double)sample->weight * (double)sample->weight;
}

/* `scale` must not move. */
void weigh_samples(struct scale *scale);
void weigh_time_off_cpu(struct scale *scale, bool with_wakers);
/* Both, with each thread's samples made to add up to its time on each CPU. */
void weigh_wall_time(struct scale *scale);
/* Of each such span, or with NULL of the command. */
void weigh_critical_path(struct scale *scale, const char *span, const struct span_source *spans);
void weigh_locks(struct scale *scale);
void weigh_allocations(struct scale *scale);
void weigh_leaks(struct scale *scale);
void weigh_calls(struct scale *scale);
/* Without a field, each event weighs 1. */
void weigh_events(struct scale *scale, const struct format *format, const struct field *field);
