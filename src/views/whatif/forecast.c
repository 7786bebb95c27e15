/* Holds replays against the recording, and makes a figure and its bounds of them. */
#include <math.h>

#include "profile/critical_path.h"
#include "views/whatif/replay.h"

/* All are parts of the recorded time. */
#define GOOD_FIT 0.05
#define POOR_FIT 0.15
#define MOST_DOUBT 0.33
#define WORTH_A_NOTE 0.05
#define SCATTER 0.02 /* between two runs of one program on a quiet machine */

static double misfit(const struct forecaster *forecaster, struct outcome replayed)
{
	double before = forecaster->before.ns[MEASURE_MEAN];

	return fabs(replayed.ns[MEASURE_MEAN] - before) / MAX(before, 1);
}

/* The freest way to share CPUs that gives the recorded time again. */
static void choose_sharing(struct forecaster *forecaster)
{
	struct scenario unchanged;

	scenario_init(&unchanged, &forecaster->cast);
	forecaster->baseline = replay_once(&unchanged, SHARING_POOLED, OUTLOOK_LIKELY);
	for (enum sharing next = SHARING_PLACED; next <= SHARING_RECORDED; next++) {
		double off = misfit(forecaster, forecaster->baseline);

		if (off <= (next == SHARING_PLACED ? GOOD_FIT : POOR_FIT))
			break;
		struct outcome other = replay_once(&unchanged, next, OUTLOOK_LIKELY);

		if (misfit(forecaster, other) < off) {
			forecaster->baseline = other;
			forecaster->sharing = next;
		}
	}
	scenario_free(&unchanged);
}

struct path_sums {
	double all_ns, unknown_ns;
};

static void on_charge(void *context, const struct charge *charge)
{
	struct path_sums *sums = context;

	sums->all_ns += (double)charge->ns;
	sums->unknown_ns += charge->step->kind == STEP_UNKNOWN ? (double)charge->ns : 0;
}

/* A loss off the path may hide what would be the path next. */
static double unknown_part(struct ktr_run *run, struct steps *steps)
{
	struct path_sums sums = {0};

	critical_path_charge(steps, on_charge, &sums);
	return MAX(sums.unknown_ns / MAX(sums.all_ns, 1),
		   (double)steps->lost_ns / (double)MAX(ktr_duration(run), 1));
}

void forecaster_start(struct forecaster *forecaster, struct ktr_run *run, struct steps *steps)
{
	*forecaster = (struct forecaster){run, .unknown = unknown_part(run, steps)};
	if (forecaster->unknown > MOST_DOUBT)
		ktr_fail(
			run,
			"the trace lacks the events of %.0f%% of the time, too much for a prediction\n"
			"%s, or choose a part with --from and --to.",
			100 * MIN(forecaster->unknown, 1),
			steps->lost_ns ? "Record again with a larger -b"
				       : "Some context switches are missing. Record again");
	cast_make(&forecaster->cast, steps);
	forecaster->before = outcome_recorded(&forecaster->cast);
	choose_sharing(forecaster);
	if (misfit(forecaster, forecaster->baseline) > MOST_DOUBT)
		ktr_fail(run,
			 "a replay without any change takes %s where the recording took %s, so a "
			 "prediction would be unfounded\n"
			 "'ktr report --tree --weight critical%s%s' shows what the time went to.",
			 show_duration((uint64_t)forecaster->baseline.ns[MEASURE_MEAN]).text,
			 show_duration((uint64_t)forecaster->before.ns[MEASURE_MEAN]).text,
			 steps->span ? ":" : "", steps->span ? steps->span : "");
}

/* What a replay saves is taken from the recorded time, so that most of its own error cancels. */
static struct outcome calibrated(const struct forecaster *forecaster, struct outcome baseline,
				 struct outcome changed)
{
	struct outcome after;

	for (size_t i = 0; i < MEASURES; i++) {
		double before = forecaster->before.ns[i];
		double saving =
			(baseline.ns[i] - changed.ns[i]) * MIN(before / MAX(baseline.ns[i], 1), 1);

		after.ns[i] = MAX(before - saving, 0);
	}
	return after;
}

struct outcome forecast_likely(const struct forecaster *forecaster, const struct scenario *scenario)
{
	return calibrated(forecaster, forecaster->baseline,
			  replay_once(scenario, forecaster->sharing, OUTLOOK_LIKELY));
}

static void admit(const struct forecaster *forecaster, struct forecast *forecast,
		  const struct scenario *unchanged, const struct scenario *scenario,
		  enum sharing sharing, enum outlook outlook)
{
	struct outcome baseline = replay_once(unchanged, sharing, outlook);
	struct outcome after =
		calibrated(forecaster, baseline, replay_once(scenario, sharing, outlook));

	for (size_t i = 0; i < MEASURES; i++) {
		forecast->low.ns[i] = MIN(forecast->low.ns[i], after.ns[i]);
		forecast->high.ns[i] = MAX(forecast->high.ns[i], after.ns[i]);
	}
}

static double spinning_part(const struct cast *cast)
{
	return MIN((double)cast->spinning_ns / (double)MAX(cast->running_ns, 1), 1);
}

static double displaced_part(const struct cast *cast)
{
	return (double)cast->displaced_ns / (double)MAX(cast->displaced_ns + cast->running_ns, 1);
}

static double unsampled_part(const struct cast *cast)
{
	return 1 - MIN((double)cast->sampled_ns / (double)MAX(cast->running_ns, 1), 1);
}

/* How much of a saving may be the samples' error. */
static double vagueness_of(const struct scenario *scenario)
{
	return !scenario->samples
		       ? 0
		       : (2 / sqrt((double)scenario->samples) + unsampled_part(scenario->cast)) *
				 scenario->sampled_part;
}

static void widen(const struct forecaster *forecaster, struct forecast *forecast, double vagueness)
{
	for (size_t i = 0; i < MEASURES; i++) {
		double before = forecaster->before.ns[i], after = forecast->after.ns[i];
		double saving = fabs(before - after);
		double off = fabs(forecaster->baseline.ns[i] - before) / MAX(before, 1);
		double margin = after * (SCATTER + displaced_part(&forecaster->cast)) +
				saving * off + before * forecaster->unknown + saving * vagueness;
		/* Whoever is spun for may set the pace. */
		double hidden =
			saving * MIN(spinning_part(&forecaster->cast) * forecaster->cast.cpus, 1);
		double high = forecast->high.ns[i];

		forecast->low.ns[i] = MAX(forecast->low.ns[i] - margin, 0);
		forecast->high.ns[i] =
			MIN(high + margin + hidden, MAX(high, before) * (1 + SCATTER));
	}
}

struct forecast forecast_with_bounds(const struct forecaster *forecaster, struct scenario *scenario)
{
	struct outcome after = forecast_likely(forecaster, scenario);
	struct forecast forecast = {after, after, after};
	double vagueness = vagueness_of(scenario);
	struct scenario unchanged;

	scenario_init(&unchanged, &forecaster->cast);
	admit(forecaster, &forecast, &unchanged, scenario, forecaster->sharing, OUTLOOK_BLEAK);
	if (forecaster->sharing != SHARING_POOLED)
		admit(forecaster, &forecast, &unchanged, scenario, SHARING_POOLED, OUTLOOK_LIKELY);
	if (forecaster->cast.spinning_ns) {
		scenario_drop_spinning(&unchanged);
		scenario_settle(&unchanged);
		scenario_drop_spinning(scenario);
		scenario_settle(scenario);
	}
	admit(forecaster, &forecast, &unchanged, scenario, forecaster->sharing, OUTLOOK_BRIGHT);
	scenario_free(&unchanged);
	widen(forecaster, &forecast, vagueness);
	return forecast;
}

void forecaster_explain(const struct forecaster *forecaster)
{
	struct ktr_run *run = forecaster->run;
	const struct cast *cast = &forecaster->cast;
	double notable_ns = WORTH_A_NOTE * (double)ktr_duration(run);

	if (forecaster->unknown >= 0.0005)
		ktr_note(
			run,
			"Events are missing for %.1f%% of the time, which is taken to stay as it was.",
			100 * forecaster->unknown);
	if (misfit(forecaster, forecaster->baseline) > GOOD_FIT)
		ktr_note(run, "Without any change, the replay is %.0f%% off the recording.",
			 100 * misfit(forecaster, forecaster->baseline));
	if (forecaster->sharing != SHARING_POOLED)
		ktr_note(run,
			 "The threads did not share the CPUs evenly, so the replay keeps their %s.",
			 forecaster->sharing == SHARING_PLACED ? "places" : "waits for one");
	if (displaced_part(cast) >= WORTH_A_NOTE)
		ktr_note(
			run,
			"Other tasks took the CPU for %.0f%% of the time that the threads wanted it, and "
			"are taken to do so again. A quiet machine gives a better prediction.",
			100 * displaced_part(cast));
	if (cast->sampled_ns && unsampled_part(cast) >= POOR_FIT)
		ktr_note(
			run,
			"No sample covers %.0f%% of the time on a CPU, which is taken to be like the rest.",
			100 * unsampled_part(cast));
	if (spinning_part(cast) >= SCATTER)
		ktr_note(run, "Threads were spinning for %s, and the trace does not show for whom.",
			 show_duration(cast->spinning_ns).text);
	if ((double)cast->polling_ns >= notable_ns)
		ktr_note(run,
			 "A thread slept again and again for %s, with little in between. If it "
			 "polls for another, more may be saved.",
			 show_duration(cast->polling_ns).text);
	if ((double)cast->paced_ns >= notable_ns)
		ktr_note(
			run,
			"A thread waited %s for what may be a clock or an open-loop load, which does "
			"not come sooner when the work is faster.",
			show_duration(cast->paced_ns).text);
}
