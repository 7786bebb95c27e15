#include "engine/run.h"

#include "config.h"
#include "engine/binaries.h"
#include "model/sched/rivals.h"

static void start_view(struct analysis *analysis, struct view view)
{
	struct ktr_run *run = arena_new(&analysis->arena, struct ktr_run);

	*run = (struct ktr_run){analysis,
				&analysis->arena,
				&analysis->model,
				view,
				arena_alloc(&analysis->arena, view.plugin->state_size),
				{view.plugin->name, .argument = view.argument,
				 .title = view.plugin->tab,
				 .summary_title = view.plugin->summary_title},
				.producers = &analysis->producers};
	if (view.plugin->argument && !view.argument) {
		fail_usage(run->arena->err, "the analysis %s needs a value: --run %s=%s",
			   view.plugin->name, view.plugin->name, view.plugin->argument);
		arena_escape(run->arena);
	}
	const char *missing = needs_missing(run, false);

	if (missing && !view.is_glance && !view.is_optional)
		needs_refuse(run, missing);
	if (missing)
		return;
	*arena_push(&analysis->arena, &analysis->runs) = run;
	view.plugin->start(run, run->state);
}

static void merge_tallies(void *context, struct ktr_task *task)
{
	const struct analysis *analysis = context;

	array_each (run, &analysis->runs)
		array_each (tally, &(*run)->merging_tallies)
			tally_merge_if_due(*tally);
}

static void name_rivals(void *context, struct time_marks *marks)
{
	const struct analysis *analysis = context;

	array_each (run, &analysis->runs)
		array_each (worst, &(*run)->worsts_with_rivals)
			worst_name_rivals(*worst);
}

int analysis_start(struct analysis *analysis, struct error *err)
{
	struct model_options *options = &analysis->options.model;

	analysis->arena.err = err;
	if (setjmp(analysis->arena.escape))
		return -1;
	if (group_keys_parse(&analysis->options.keys, &options->by, analysis->options.by, err) ||
	    group_keys_check(&options->by, &analysis->stream->source->meta, err))
		return -1;
	model_init(&analysis->model, &analysis->arena, analysis->stream, *options);
	analysis->results.is_ticks = !clock_is_nanoseconds(meta_clock(analysis->model.meta));
	analysis->producers = (struct producers){&analysis->model, analysis->registry, analysis};
	array_each (view, &analysis->views)
		start_view(analysis, *view);
	array_each (order, &analysis->trees) {
		order->profile = profile_start(analysis, order->weight, order->is_optional);
		if (HAVE_READER && order->is_dated)
			profile_keep_dates(order->profile);
	}
	if (analysis->drawing.start)
		analysis->drawing.start(analysis);
	model_at_retirement(&analysis->model, merge_tallies, analysis);
	if (analysis->model.timeline)
		rivals_before_forgetting(&analysis->model, name_rivals, analysis);
	return 0;
}

void finish_view(struct ktr_run *run)
{
	const char *missing = needs_missing(run, true);

	if (missing && !run->view.is_glance && !run->view.is_optional)
		needs_refuse(run, missing);
	if (missing)
		return;
	array_each (profile, &run->profiles)
		profile_settle(*profile);
	run->view.plugin->finish(run, run->state);
	array_each (profile, &run->profiles)
		profile_explain(*profile, run);
	needs_note_gaps(run);
	finish_tables(run);
	if (run->section.tables.count || !run->view.is_glance)
		*arena_push(run->arena, &run->analysis->results.sections) = run->section;
}

int analysis_run(struct analysis *analysis, struct error *err)
{
	analysis->arena.err = err;
	if (setjmp(analysis->arena.escape))
		return -1;
	model_narrow(&analysis->model);
	if (model_read(&analysis->model, &analysis->has_stopped, err) < 0)
		return -1;
	/* The caller may clear it, and call again to go on. */
	if (analysis->has_stopped)
		return 0;
	model_finish(&analysis->model);
	array_each (run, &analysis->runs)
		finish_view(*run);
	array_each (order, &analysis->trees)
		if (profile_settle(order->profile))
			order->tree = profile_tree(order->profile, order->flags);
	return 0;
}

void analysis_free(struct analysis *analysis)
{
	if (analysis->drawing.state)
		analysis->drawing.free(take(analysis->drawing.state));
	binaries_free(take(analysis->binaries));
	model_free(&analysis->model);
	arena_free(&analysis->arena);
	array_free(&analysis->views);
	array_free(&analysis->trees);
}
