#include "result/diff/noise.h"

#include <math.h>

#include "base/util.h"

/* The chance that one test finds a change in some row of a table in which nothing changed. */
#define FALSE_ALARMS 0.001
/* Fewer say too little of how they scatter. */
#define FEWEST_SPANS 5

enum evidence {
	NO_EVIDENCE,
	TOO_FEW,
	EVIDENCE,
};

struct noise_rule noise_rule(double drift, size_t changes)
{
	double low = 0, high = 10;

	while (high - low > 1e-6) {
		double middle = (low + high) / 2;

		*(erfc(middle / M_SQRT2) > FALSE_ALARMS / (double)MAX(changes, 1) ? &low : &high) =
			middle;
	}
	return (struct noise_rule){drift, high};
}

/* The tests below ask whether `high` exceeds `low`. */
static bool exceeds(const struct noise_rule *rule, double low, double high, double margin)
{
	return high - low > margin && high - low >= rule->drift * low;
}

static bool count_exceeds(const struct noise_rule *rule, double low, double high)
{
	return exceeds(rule, low, high, rule->deviations * sqrt(low + high));
}

static double mean_of(const struct ktr_stats *stats)
{
	return (double)stats->total / (double)stats->count;
}

static double variance_of_mean(const struct ktr_stats *stats)
{
	double count = (double)stats->count, mean = mean_of(stats);

	return MAX(stats->squares / count - mean * mean, 0) / (count - 1);
}

/* Welch's test, with the smaller sample's degrees of freedom and Student's t approximated. */
static bool mean_exceeds(const struct noise_rule *rule, const struct ktr_stats *low,
			 const struct ktr_stats *high)
{
	double freedom = (double)MIN(low->count, high->count) - 1, z = rule->deviations;
	double t = sqrt(freedom * expm1(z * z * (freedom - 1.5) / ((freedom - 1) * (freedom - 1))));

	return exceeds(rule, mean_of(low), mean_of(high),
		       t * sqrt(variance_of_mean(low) + variance_of_mean(high)));
}

/* A percentile lies between two ranks, whatever the distribution. The ranges must not meet. */
static enum evidence percentile_exceeds(const struct noise_rule *rule, const struct ktr_stats *low,
					const struct ktr_stats *high, unsigned per_mille)
{
	double p = per_mille / 1000.0, spread = rule->deviations * sqrt(p * (1 - p));
	double top = ceil(p * (double)low->count + spread * sqrt((double)low->count)) + 1;
	double bottom = floor(p * (double)high->count - spread * sqrt((double)high->count));

	if (top > (double)low->count || bottom < 1)
		return TOO_FEW;
	return stats_at_rank(high, (uint64_t)bottom) > stats_at_rank(low, (uint64_t)top) &&
			       exceeds(rule, (double)stats_percentile(low, per_mille),
				       (double)stats_percentile(high, per_mille), 0)
		       ? EVIDENCE
		       : NO_EVIDENCE;
}

static uint64_t spans_in(const struct figure *figure)
{
	return figure->stats ? figure->stats->count : 0;
}

/* A total grows by more spans, or by longer ones. The median sees those past a few outliers. */
static enum evidence total_exceeds(const struct noise_rule *rule, const struct figure *low,
				   const struct figure *high)
{
	if (count_exceeds(rule, (double)spans_in(low), (double)spans_in(high)))
		return EVIDENCE;
	if (MIN(spans_in(low), spans_in(high)) < FEWEST_SPANS)
		return TOO_FEW;
	return mean_exceeds(rule, low->stats, high->stats) ||
			       percentile_exceeds(rule, low->stats, high->stats, 500) == EVIDENCE
		       ? EVIDENCE
		       : NO_EVIDENCE;
}

static enum evidence evidence_for(const struct noise_rule *rule, const struct change *change)
{
	bool is_up = change->new.value > change->old.value;
	const struct figure *low = is_up ? &change->old : &change->new;
	const struct figure *high = is_up ? &change->new : &change->old;

	switch (change->scatter) {
	case SCATTER_OF_SUM:
		return (double)change_size(change) >
				       rule->deviations * sqrt(low->variance + high->variance)
			       ? EVIDENCE
			       : NO_EVIDENCE;
	case SCATTER_OF_PERCENTILE:
		if (spans_in(low) && spans_in(high))
			return percentile_exceeds(rule, low->stats, high->stats, change->per_mille);
		return total_exceeds(rule, low, high);
	case SCATTER_OF_TOTAL:
		return total_exceeds(rule, low, high);
	default:
		return EVIDENCE;
	}
}

enum verdict judge_change(const struct noise_rule *rule, const struct change *change)
{
	if (change->is_unknown)
		return VERDICT_UNSURE;
	if (!change_size(change) || fabs(change_fraction(change)) < rule->drift)
		return VERDICT_NOISE;
	enum evidence evidence = evidence_for(rule, change);

	if (change->share < LEAST_SHARE)
		return evidence == EVIDENCE ? VERDICT_MINOR : VERDICT_NOISE;
	if (evidence != EVIDENCE)
		return evidence == TOO_FEW ? VERDICT_UNSURE : VERDICT_NOISE;
	if (!change->old.is_present || !change->new.is_present)
		return change->new.is_present ? VERDICT_NEW : VERDICT_GONE;
	return change->new.value > change->old.value ? VERDICT_UP : VERDICT_DOWN;
}

const char *verdict_name(enum verdict verdict)
{
	static const char *const names[] = {
		[VERDICT_NOISE] = "noise", [VERDICT_UNSURE] = "unsure", [VERDICT_MINOR] = "minor",
		[VERDICT_UP] = "up",       [VERDICT_DOWN] = "down",     [VERDICT_NEW] = "new",
		[VERDICT_GONE] = "gone",
	};

	return names[verdict];
}

double change_fraction(const struct change *change)
{
	double old = (double)change->old.value, new = (double)change->new.value;

	return change->old.value ? (new - old) / old : change->new.value ? INFINITY : 0;
}

struct shown show_fraction(const struct change *change)
{
	double fraction = change_fraction(change);
	struct shown shown = {""};

	if (change->old.value && fraction >= 9)
		snprintf(shown.text, sizeof(shown.text), "×%.0f", fraction + 1);
	else if (change->old.value)
		snprintf(shown.text, sizeof(shown.text), "%+.1f%%", 100 * fraction);
	return shown;
}
