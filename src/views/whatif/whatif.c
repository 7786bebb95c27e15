/* Reads the trace once, and makes the table that was asked for. */
#include <math.h>

#include "base/suggest.h"
#include "views/whatif/replay.h"

#define FEW_SAMPLES 50
#define RECORD_PLAINLY "Record with: ktr record COMMAND"

int speedup_parse(struct speedup *speedup, const char *text, struct error *err)
{
	const char *equals = strrchr(text, '=');
	char *end = NULL;

	*speedup = (struct speedup){TARGET_KINDS, .factor = equals ? strtod(equals + 1, &end) : 0};
	if (!equals || equals == text || !(speedup->factor >= 1) || (*end && strcmp(end, "x") != 0))
		return fail_usage(
			err,
			"'%s' is not NAME=FACTOR\n"
			"Write parse=2x for twice as fast, or parse=inf for no time at all. "
			"The factor is 1 or more.",
			text);
	for (enum target_kind kind = 0; kind < TARGET_KINDS; kind++) {
		const char *prefix = TEXT("%s:", target_kind_name(kind));

		if (starts_with(text, prefix) && text[strlen(prefix)] != ':') {
			speedup->kind = kind;
			text += strlen(prefix);
			break;
		}
	}
	speedup->name = (struct bytes){text, equals - text};
	return 0;
}

static __attribute__((noreturn)) void refuse_name(const struct steps *steps, const char *name)
{
	struct arena *arena = steps->model->arena;
	struct suggest suggest = {.wanted = name};

	array_each (place, &steps->places)
		for (size_t i = 0; i < ktr_stack_depth(place->stack); i++)
			suggest_offer(&suggest, place->stack->frames[i]->name);
	for (size_t i = 1; i < steps->resources.count; i++)
		suggest_offer(&suggest, steps->resources.items[i].name);
	for (size_t i = 1; i < steps->strands.count; i++)
		suggest_offer(&suggest, steps->strands.items[i]->task->comm);
	(void)fail(arena->err, "no time of the trace is in a function, lock, disk or process '%s'",
		   name);
	suggest_hint(&suggest, arena->err);
	error_hint(arena->err, "Without --faster, ktr lists candidates. Functions need samples, "
			       "locks need 'ktr record --locks', and disks --io.");
	arena_escape(arena);
}

/* Returns it in words. */
static const char *add_speedup(struct scenario *scenario, const struct speedup *speedup)
{
	struct arena *arena = scenario->cast->arena;
	const char *name = arena_intern(arena, speedup->name);

	for (enum target_kind kind = 0; kind < TARGET_KINDS; kind++) {
		if ((speedup->kind != kind && speedup->kind != TARGET_KINDS) ||
		    !scenario_add(scenario, kind, name, speedup->factor))
			continue;
		return arena_format(arena, "the %s %s %s", target_kind_name(kind), name,
				    isinf(speedup->factor) ? "taking no time"
							   : arena_format(arena, "%g times as fast",
									  speedup->factor));
	}
	refuse_name(scenario->cast->steps, name);
}

static void put_forecast(struct ktr_table *table, const char *name,
			 const struct forecaster *forecaster, const struct forecast *forecast,
			 enum measure measure)
{
	uint64_t before = whole_ns(forecaster->before.ns[measure]);
	uint64_t after = whole_ns(forecast->after.ns[measure]);

	ktr_put_text(table, name);
	ktr_put_number(table, before);
	ktr_put_number(table, after);
	ktr_put_number(table, whole_ns(forecast->low.ns[measure]));
	ktr_put_number(table, whole_ns(forecast->high.ns[measure]));
	ktr_put_share(table, before - MIN(after, before), before);
}

static void predict(const struct whatif *whatif, const struct forecaster *forecaster)
{
	static const struct ktr_column columns[] = {
		{"measure", "MEASURE", KTR_TEXT},     {"before_ns", "BEFORE", KTR_DURATION},
		{"after_ns", "AFTER", KTR_DURATION},  {"low_ns", "LOW", KTR_DURATION},
		{"high_ns", "HIGH", KTR_DURATION},    {"saving_ns", "SAVING", KTR_DURATION},
		{"saving_percent", "%", KTR_PERCENT}, {0},
	};
	struct ktr_run *run = forecaster->run;
	const char *title =
		whatif->span ? arena_format(run->arena, "Each %s, with", whatif->span) : "With";
	struct scenario scenario;

	scenario_init(&scenario, &forecaster->cast);
	for (size_t i = 0; i < whatif->speedup_count; i++)
		title = arena_format(run->arena, "%s%s %s", title, i ? ", and" : "",
				     add_speedup(&scenario, &whatif->speedups[i]));
	scenario_settle(&scenario);
	if (scenario.samples < FEW_SAMPLES && scenario.sampled_part >= 0.1)
		ktr_note(run,
			 "This rests on %s sample%s. For more, record with a higher --profile=HZ.",
			 show_count(scenario.samples).text, plural(scenario.samples));
	if (scenario.has_locks)
		ktr_note(run,
			 "A lock is known to be held only while another thread waits for it, so "
			 "more may be saved.");
	struct forecast forecast = forecast_with_bounds(forecaster, &scenario);
	struct ktr_table *table = ktr_table_new(run, "prediction", title, columns, NULL);

	put_forecast(table, whatif->span ? "mean" : "elapsed", forecaster, &forecast, MEASURE_MEAN);
	if (whatif->span)
		put_forecast(table, "p99", forecaster, &forecast, MEASURE_P99);
	ktr_note(run, "The bounds leave out waits in loops of the program's own, and any change in "
		      "caches or in who takes which job.");
}

static void require_events(struct ktr_run *run, bool has_been_read)
{
	if (!trace_has(run->model, "sched:sched_switch", has_been_read) ||
	    !trace_has(run->model, "sched:sched_wak*", has_been_read))
		ktr_fail(
			run,
			"the trace lacks the switches and wakeups that a replay needs\n" RECORD_PLAINLY);
	if (run->analysis->results.is_ticks)
		ktr_fail(run, "the trace's clock does not count time\n" RECORD_PLAINLY);
}

static void start(struct ktr_run *run, void *state)
{
	const struct whatif *whatif = container_of(run->analysis, struct whatif, analysis);
	const struct selection *asked = run->model->stream->selector.asked;

	require_events(run, false);
	struct steps *steps = *(struct steps **)state = steps_start(run->model, whatif->span);

	steps_keep_resources(steps);
	if (whatif->span) {
		producers_listen(run->producers, whatif->span, steps_add_span, steps);
	} else if (asked->cpus.count || selection_picks_records(asked) ||
		   (steps->has_command &&
		    (asked->pids.count || asked->tgids.count || asked->comms.count))) {
		(void)fail_usage(run->arena->err,
				 "a selection picks among spans, and a command is "
				 "replayed whole\nAdd --span, or use --from and --to.");
		arena_escape(run->arena);
	}
}

static void note_in_run(void *run, const char *text)
{
	ktr_note(run, "%s", text);
}

static void finish(struct ktr_run *run, void *state)
{
	const struct whatif *whatif = container_of(run->analysis, struct whatif, analysis);
	struct steps *steps = *(struct steps **)state;
	struct forecaster forecaster;

	require_events(run, true);
	steps_finish(steps);
	if (!steps->spans.count && whatif->span)
		ktr_fail(
			run,
			"the trace has no whole span %s that is selected\nRecord with: ktr record %s",
			whatif->span, steps_record_with(run->arena, whatif->span));
	if (!steps->spans.count)
		ktr_fail(run, "no thread of the command runs in this part of the trace");
	forecaster_start(&forecaster, run, steps);
	if (whatif->speedup_count)
		predict(whatif, &forecaster);
	else
		candidates_make_table(&forecaster);
	forecaster_explain(&forecaster);
	steps_explain(steps, note_in_run, run);
	tape_store_close(&steps->store);
}

int whatif_answer(struct whatif *whatif, struct error *err)
{
	static const struct ktr_plugin plugin = {.name = "whatif",
						 .state_size = sizeof(struct steps *),
						 .start = start,
						 .finish = finish};

	if (!array_add(&whatif->analysis.views, (struct view){&plugin}))
		return fail_memory(err);
	return analysis_start(&whatif->analysis, err) || analysis_run(&whatif->analysis, err) ? -1
											      : 0;
}
