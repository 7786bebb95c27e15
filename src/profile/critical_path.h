/*
 * The critical path of a span leads back from its end: along a thread while that runs or waits for
 * a CPU, and from a sleep to whoever ended it.
 */
#pragma once

#include "model/sched/steps/steps.h"

/* Time on the paths. Over all calls, it adds up to the lengths of the spans. */
struct charge {
	const struct strand *strand;
	/* Of a run, the one with the sample. If `sample_ns` is 0, the time that no sample covers.
	 */
	const struct step *step;
	const char *label; /* of the spans */
	uint64_t ns;
	/* Runs without a sample come with these and no `ns`, and in the end as one sum without
	 * them. */
	uint64_t from, to;
};

typedef void charge_handler(void *context, const struct charge *charge);

/* For each of the steps' spans, in time that grows with the steps, however the spans overlap. */
void critical_path_charge(struct steps *steps, charge_handler *handle, void *context);
