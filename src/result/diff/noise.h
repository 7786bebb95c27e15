/* Whether a difference between two runs is more than chance. docs/diff.md gives the rule. */
#pragma once

#include "base/units.h"
#include "result/histogram.h"

#define USUAL_DRIFT 0.05
#define LEAST_SHARE 0.01

enum verdict {
	VERDICT_NOISE,
	VERDICT_UNSURE, /* large, but there is too little to tell it from chance */
	VERDICT_MINOR,  /* real, but of less than LEAST_SHARE of the whole */
	VERDICT_UP,
	VERDICT_DOWN,
	VERDICT_NEW,
	VERDICT_GONE,
};

/* What is known of how chance moves a figure. */
enum scatter {
	SCATTER_UNKNOWN,
	SCATTER_OF_SUM,        /* its variance */
	SCATTER_OF_TOTAL,      /* the spans that it sums up */
	SCATTER_OF_PERCENTILE, /* those that it is a percentile of */
};

/* One figure in one run. */
struct figure {
	bool is_present;
	uint64_t value;
	double variance;
	const struct ktr_stats *stats; /* NULL for no spans */
};

struct noise_rule {
	double drift;      /* the fraction by which runs differ for no reason */
	double deviations; /* how many standard ones a change must exceed */
};

struct change {
	struct figure old, new;
	bool is_unknown; /* a run has the row, and not this figure */
	enum scatter scatter;
	unsigned per_mille; /* of a percentile */
	double share;       /* of the whole, in the run where that is more */
};

/* For so many changes whose share is LEAST_SHARE or more. */
struct noise_rule noise_rule(double drift, size_t changes);
enum verdict judge_change(const struct noise_rule *rule, const struct change *change);
const char *verdict_name(enum verdict verdict);

static inline bool verdict_stands(enum verdict verdict)
{
	return verdict >= VERDICT_UP;
}

static inline uint64_t change_size(const struct change *change)
{
	uint64_t old = change->old.value, new = change->new.value;

	return new > old ? new - old : old - new;
}

/* 0.3 for 30% more. Infinite from nothing to something. */
double change_fraction(const struct change *change);
/* "+29.8%", and "×12" where that is shorter. "" if the old value is 0. */
struct shown show_fraction(const struct change *change);
