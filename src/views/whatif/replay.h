/* What the files of `whatif` share. */
#pragma once

#include "engine/run.h"
#include "model/sched/steps/steps.h"
#include "model/stacks/stacks.h"
#include "views/whatif/whatif.h"

/* cast.c: what holds for every replay of a trace. */

struct role {
	ARRAY(const struct strand *) children; /* that exited, in that order */
};

struct cast {
	struct steps *steps;
	struct arena *arena;
	struct role *roles; /* by strand */
	bool *is_spinning;  /* by place */
	uint32_t cpus;      /* that the strands had the use of */
	uint32_t cpu_limit; /* above the number of each */
	uint64_t running_ns, sampled_ns, spinning_ns;
	uint64_t displaced_ns; /* preempted by bystanders, or by tasks that were not recorded */
	uint64_t paced_ns, polling_ns; /* asleep, of the strand with the most */
};

/* Also cuts runs where spans start and end, so that samples in a span speak only for spans. */
void cast_make(struct cast *cast, struct steps *steps);

/* scenario.c: what each step would take. Scales are the part of a time that stays. */

struct scenario {
	const struct cast *cast;
	float *place_scales, *strand_scales, *resource_scales;
	struct map *by_strand, *by_name; /* what the samples say of the runs without one */
	double sampled_part; /* of the time that is taken out of those; the rest is measured sleep
			      */
	uint64_t samples;    /* in the functions that are made faster */
	bool has_locks;
};

const char *target_kind_name(enum target_kind kind);
/* Starts with all as it was recorded. */
void scenario_init(struct scenario *scenario, const struct cast *cast);
/* False if nothing has that name. `kind` is not TARGET_KINDS. */
bool scenario_add(struct scenario *scenario, enum target_kind kind, const char *name,
		  double factor);
void scenario_drop_spinning(struct scenario *scenario);
/* After the last change. */
void scenario_settle(struct scenario *scenario);
double scenario_scale(const struct scenario *scenario, const struct strand *strand,
		      const struct step *step);
void scenario_free(struct scenario *scenario);

/* replay.c */

enum sharing {
	SHARING_POOLED,   /* all strands share all CPUs evenly */
	SHARING_PLACED,   /* each run shares the CPU that it was recorded on */
	SHARING_RECORDED, /* waits for a CPU stay as they were */
};

/* How to read what the trace leaves open. */
enum outlook {
	OUTLOOK_LIKELY,
	OUTLOOK_BRIGHT, /* only the dependencies that it shows for certain */
	OUTLOOK_BLEAK,  /* all that it suggests */
};

enum measure {
	MEASURE_MEAN, /* of the command, its one time */
	MEASURE_P99,
	MEASURES,
};

struct outcome {
	double ns[MEASURES];
};

static inline uint64_t whole_ns(double ns)
{
	return (uint64_t)(MIN(ns, (double)INT64_MAX) + 0.5);
}

struct outcome outcome_recorded(const struct cast *cast);
struct outcome replay_once(const struct scenario *scenario, enum sharing sharing,
			   enum outlook outlook);

/* forecast.c: from replays to figures. */

struct forecaster {
	struct ktr_run *run;
	struct cast cast;
	enum sharing sharing;
	struct outcome before, baseline; /* as recorded, and as replayed without a change */
	double unknown;                  /* the part of the time that losses hide */
};

struct forecast {
	struct outcome after, low, high;
};

/* Ends the run if the trace is too poor a ground. */
void forecaster_start(struct forecaster *forecaster, struct ktr_run *run, struct steps *steps);
/* Both take a settled scenario. The second leaves it changed. */
struct outcome forecast_likely(const struct forecaster *forecaster,
			       const struct scenario *scenario);
struct forecast forecast_with_bounds(const struct forecaster *forecaster,
				     struct scenario *scenario);
void forecaster_explain(const struct forecaster *forecaster);

/* candidates.c */

void candidates_make_table(const struct forecaster *forecaster);
