/* What stacks can be weighed by: samples, time off the CPU, calls, waits for locks, any event. */
#pragma once

#include <ktr/profile.h>

#include "model/stacks.h"

/* Gets weighted stacks as they come. A sample's stack is NULL where none was recorded. */
struct scale {
	struct model *model;
	void (*add)(struct scale *scale, const struct ktr_sample *sample);
	uint64_t unpaired; /* spans and intervals left out for want of an end */
	uint64_t idle_ns;  /* left out: kernel threads that had no work */
	uint64_t negative; /* events left out for a value below zero */
};

/* `scale` must not move. */
void weigh_samples(struct scale *scale);
void weigh_time_off_cpu(struct scale *scale);
void weigh_locks(struct scale *scale);
void weigh_calls(struct scale *scale);
/* Without a field, each event weighs 1. */
void weigh_events(struct scale *scale, const struct format *format, const struct field *field);

/* False if samples count something else than time, such as cache misses. */
bool samples_are_time(const struct model *model);
