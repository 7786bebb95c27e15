/* The exports that are made of stacks. */
#include "cli/export/export.h"

#include "render/flame.h"
#include "render/stacks.h"
#include "session/terminal.h"
#include "views/code_profile.h"
#include "views/costs.h"

static int run_with_trees(struct analysis *analysis, const struct tree_order *orders, size_t count,
			  struct error *err)
{
	for (size_t i = 0; i < count; i++)
		if (!array_add(&analysis->trees, orders[i]))
			return fail_memory(err);
	if (analysis_start(analysis, err) || analysis_run(analysis, err))
		return -1;
	clear_status();
	return 0;
}

static int refuse_nothing(struct error *err)
{
	return fail(err, "there are no stacks to export\n"
			 "Select more of the trace, or record with: ktr record --profile");
}

static const struct stack_tree *one_tree(struct analysis *analysis, struct error *err)
{
	/* Inverted, tasks would split each function's callers. */
	const struct analysis_options *options = &analysis->options;
	struct tree_order order = {.flags = (options->invert ? KTR_INVERTED : 0) |
					    (!options->invert || options->by ? KTR_GROUPED : 0)};

	if (run_with_trees(analysis, &order, 1, err))
		return NULL;
	const struct stack_tree *tree = analysis->trees.items[0].tree;

	array_each (note, &tree->notes)
		say("%s", *note);
	if (!tree->root.total)
		refuse_nothing(err);
	return tree->root.total ? tree : NULL;
}

static const char *command_of(const struct export_job *job)
{
	return meta_get(&job->stream->source->meta, META_COMMAND);
}

int export_flame_graph(struct export_job *job, struct error *err)
{
	CLEANUP(analysis_free) struct analysis analysis = {job->stream, job->options};
	struct flame flame = {one_tree(&analysis, err), command_of(job) ?: job->input_name,
			      job->options.invert};

	if (!flame.tree)
		return -1;
	job->count = render_flame(&job->outlet, &flame);
	return 0;
}

int export_folded(struct export_job *job, struct error *err)
{
	CLEANUP(analysis_free) struct analysis analysis = {job->stream, job->options};
	const struct stack_tree *tree = one_tree(&analysis, err);

	if (!tree)
		return -1;
	job->count = render_folded(&job->outlet, tree);
	return 0;
}

int export_callgrind(struct export_job *job, struct error *err)
{
	static const struct tree_order asked = {0}, all[MOST_WEIGHTS] = {
							    {"cpu", .is_optional = true},
							    {"calls", .is_optional = true},
							    {"wall", .is_optional = true},
							    {"offcpu", .is_optional = true},
							    {"locks", .is_optional = true},
						    };
	CLEANUP(analysis_free) struct analysis analysis = {job->stream, job->options};
	bool is_one = job->options.weight;

	if (job->options.invert)
		return fail_usage(
			err,
			"--invert is for .svg and .folded: a viewer of .callgrind shows callers itself");
	analysis.options.keeps_addresses = true;
	if (run_with_trees(&analysis, is_one ? &asked : all, is_one ? 1 : COUNT_OF(all), err))
		return -1;
	const struct costs *costs = costs_of(&analysis, err);

	if (!costs || !costs->weight_count)
		return costs ? refuse_nothing(err) : -1;
	array_each (note, &costs->notes)
		say("%s", *note);
	render_callgrind(&job->outlet, costs, command_of(job));
	job->count = costs->functions.count;
	return 0;
}

/* The part of the trace that was selected. */
static struct pprof_heading heading_of(const struct export_job *job,
				       const struct analysis *analysis)
{
	const struct stream *stream = job->stream;
	const struct meta *meta = &stream->source->meta;
	uint64_t start = MAX(stream->start, stream->selector.from);
	uint64_t end = MAX(start, MIN(analysis->model.now, stream->selector.to));
	uint64_t date = meta_get_number(meta, META_DATE);

	if (analysis->results.is_ticks)
		return (struct pprof_heading){command_of(job), date};
	return (struct pprof_heading){command_of(job), date ? date + (start - stream->start) : 0,
				      end - start};
}

int export_pprof(struct export_job *job, struct error *err)
{
	CLEANUP(analysis_free) struct analysis analysis = {job->stream, job->options};

	if (job->options.invert)
		return fail_usage(err,
				  "--invert is for .svg and .folded: pprof shows callers itself");
	analysis.options.keeps_addresses = true;
	const struct stack_tree *tree = one_tree(&analysis, err);

	if (tree && tree->root.total > INT64_MAX)
		return fail(err,
			    "the sum of the weight %s is too large for pprof\n"
			    "Weigh by an amount, such as a size, and not by an address.",
			    tree->weight.name);
	const struct code_profile *profile = tree ? code_profile_of(&analysis, err) : NULL;

	if (!profile)
		return -1;
	if (profile->lacks_lines)
		say("some functions have no line numbers: %s", profile->lacks_lines);
	struct pprof_heading heading = heading_of(job, &analysis);

	render_pprof(&job->outlet, profile, &heading);
	job->count = profile->samples.count;
	return 0;
}
