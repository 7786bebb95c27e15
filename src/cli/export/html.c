/* The HTML report: every view that applies, flame graphs, a timeline and the worst cases. */
#include "cli/export/export.h"

#include "cli/words.h"
#include "engine/registry.h"
#include "model/descriptors/descriptors.h"
#include "render/html.h"
#include "views/describe.h"
#include "views/tracks/tracks.h"
#include "views/whatif/whatif.h"
#include "views/why/why.h"

/* As many as a table of the longest has. */
#define WORST_CASES 10
/* Each candidate of whatif is a replay of them all. */
#define MOST_REPLAYED_SWITCHES 200000
#define CRITICAL "critical"

static const char *const usual_weights[] = {"cpu",     "calls", "wall",  CRITICAL,     "offcpu",
					    "offwake", "locks", "leaks", "allocations"};
/* NULL stands for the incident of a flight recording. */
static const char *const explained_spans[] = {NULL, WHY_USUAL_SPANS};

struct answers {
	struct why whys[COUNT_OF(explained_spans)];
	struct explanation given[COUNT_OF(explained_spans)];
	size_t count;
	struct whatif whatif;
	struct stream whatif_stream;
	struct error refusal; /* of whatif */
	bool has_candidates;
};

static bool add_histogram(struct analysis *analysis, const char *span)
{
	return array_add(&analysis->views,
			 (struct view){built_in_plugin_named("hist"), span, .is_optional = true});
}

/* A plugin that was named has a tab in any case, or else says what the trace lacks. */
static bool add_tab(struct analysis *analysis, const struct registered *entry)
{
	const struct ktr_plugin *plugin = entry->plugin;

	return !(plugin->tab || entry->is_named) || (plugin->argument && !plugin->summary_value) ||
	       array_add(&analysis->views, (struct view){plugin, plugin->summary_value,
							 .is_optional = !entry->is_named});
}

/* Without a command there is no end for a path to lead to, and without stacks little to show. */
static bool has_critical_path(const struct meta *meta)
{
	return meta_get(meta, META_COMMAND_PID) && meta_get(meta, META_UNWIND);
}

/* The weight that was asked for comes first, and must be there. */
static bool order_report(struct analysis *analysis)
{
	static const char *const spans[] = {"call",   "mark",  "wakeup",  "runqueue",
					    "offcpu", "lock",  "syscall", "io",
					    "irq",    "timer", "timerlat"};
	static const char *const descriptor_spans[] = {"file", "connect", "accept"};
	const struct meta *meta = &analysis->stream->source->meta;
	bool has_descriptors = descriptors_were_asked_for(meta);
	const char *asked = analysis->options.weight;
	bool ok = !asked || array_add(&analysis->trees,
				      (struct tree_order){asked, KTR_GROUPED, .is_dated = true});

	array_each (entry, &analysis->registry->entries)
		ok &= add_tab(analysis, entry);
	for (size_t i = 0; i < COUNT_OF(spans); i++)
		ok &= add_histogram(analysis, spans[i]);
	for (size_t i = 0; has_descriptors && i < COUNT_OF(descriptor_spans); i++)
		ok &= add_histogram(analysis, descriptor_spans[i]);
	array_each (entry, &analysis->registry->entries)
		for (size_t i = 0; plugin_span_kind(entry->plugin, i).name; i++)
			ok &= add_histogram(analysis, plugin_span_kind(entry->plugin, i).name);
	for (size_t i = 0; i < COUNT_OF(usual_weights); i++)
		if ((!asked || strcmp(asked, usual_weights[i]) != 0) &&
		    (strcmp(usual_weights[i], CRITICAL) != 0 || has_critical_path(meta)))
			ok &= array_add(
				&analysis->trees,
				(struct tree_order){usual_weights[i], KTR_GROUPED, true, true});
	return ok;
}

static bool is_worth_drawing(const struct tree_order *order)
{
	const struct ktr_node *node =
		order->tree && order->tree->root.total ? &order->tree->root : NULL;

	while (node && order->is_optional && !(node->function && *node->function->object))
		node = ktr_node_next(node, true);
	return node;
}

/* Whether the histograms hold a whole span of this kind. */
static bool has_spans(const struct analysis *analysis, const char *span)
{
	array_each (section, &analysis->results.sections)
		if (section->argument && !strcmp(section->argument, span))
			return section->tables.items[section->tables.count - 1]->rows.count;
	return false;
}

/* Each kind reads the trace twice more. One that `why` has nothing to say about is left out. */
static void explain_worst(struct export_job *job, const struct analysis *analysis,
			  struct answers *answers)
{
	struct source *source = job->stream->source;

	for (size_t i = 0; i < COUNT_OF(explained_spans); i++) {
		const char *span = explained_spans[i];
		struct why *why = &answers->whys[i];
		struct error ignored;

		if (span ? !has_spans(analysis, span)
			 : !meta_get(&source->meta, META_INCIDENT_SPAN))
			continue;
		why->question = (struct why_question){span,
						      span ? job->stream->selector.asked : NULL,
						      .count = span ? WORST_CASES : 1,
						      .min_ns = job->options.model.min_ns,
						      .table_for_each = true,
						      .keeps_span_table = true,
						      .is_digest = true,
						      .registry = job->registry};
		why->before_read = job->stream->merge.before_read;
		why->context = job->stream->merge.context;
		if (!why_answer(why, source, &ignored))
			answers->given[answers->count++] = (struct explanation){
				span ? span : "incident", &why->analysis.results};
		stream_close(&why->stream);
		why->stream = (struct stream){0};
	}
}

/* Of the command, or of the span whose critical path was asked for. */
static void rank_candidates(struct export_job *job, const struct analysis *analysis,
			    struct answers *answers)
{
	struct source *source = job->stream->source;
	struct stream *stream = &answers->whatif_stream;
	struct error *refusal = &answers->refusal;
	const char *weight = job->options.weight ?: "";
	const char *span = starts_with(weight, CRITICAL ":") ? weight + strlen(CRITICAL ":") : NULL;
	uint64_t switches = model_event_count(&analysis->model, "sched:sched_switch");

	if (!switches ||
	    !(starts_with(weight, CRITICAL) || meta_get(&source->meta, META_COMMAND_PID)))
		return;
	answers->whatif = (struct whatif){span, .analysis = {stream, .registry = job->registry}};
	if (switches > MOST_REPLAYED_SWITCHES) {
		(void)fail(refusal, "replaying %s context switches would have held up this report",
			   show_count(switches).text);
		return;
	}
	if (source_rewind(source, refusal) ||
	    stream_open(stream, source, job->stream->selector.asked, refusal))
		return;
	stream->merge.before_read = job->stream->merge.before_read;
	stream->merge.context = job->stream->merge.context;
	answers->has_candidates = !whatif_answer(&answers->whatif, refusal);
}

static void answers_free(struct answers *answers)
{
	for (size_t i = 0; i < COUNT_OF(answers->whys); i++)
		why_free(&answers->whys[i]);
	analysis_free(&answers->whatif.analysis);
	stream_close(&answers->whatif_stream);
}

static int render_with_options(struct export_job *job, struct report report, struct error *err)
{
	CLEANUP(words_free) struct words words = {0};
	CLEANUP(strings_free) struct strings names = {0};

	words_add_arguments(&words, job->words);
	for (struct option_words option = {0}; !words.failed && words_next(&words, &option);)
		words.failed = !strings_add(&names, option.name) ||
			       !array_add(&report.options,
					  (struct report_option){names.items[names.count - 1],
								 &words.list.items[option.first],
								 option.count});
	int result = words.failed ? fail_memory(err) : render_html(&job->outlet, &report, err);

	array_free(&report.options);
	return result;
}

static int show_report(struct export_job *job, const struct analysis *analysis,
		       const struct overview *overview, struct error *err)
{
	CLEANUP(trace_info_free) struct trace_info info = {0};
	CLEANUP(answers_free) struct answers answers = {0};
	const struct stack_tree *trees[COUNT_OF(usual_weights) + 1];
	size_t tree_count = 0;

	if (overview->failed)
		return fail_memory(err);
	if (describe_trace(job->stream->source, &info, err))
		return -1;
	array_each (order, &analysis->trees)
		if (is_worth_drawing(order))
			trees[tree_count++] = order->tree;
	explain_worst(job, analysis, &answers);
	rank_candidates(job, analysis, &answers);
	job->count = 1;
	return render_with_options(
		job,
		(struct report){job->input_name, job->words, &info, &analysis->results, overview,
				trees, tree_count, answers.given, answers.count,
				answers.has_candidates ? &answers.whatif.analysis.results : NULL,
				answers.whatif.span,
				*answers.refusal.message && !answers.has_candidates
					? answers.refusal.message
					: NULL},
		err);
}

int export_html(struct export_job *job, struct error *err)
{
	CLEANUP(analysis_free)
	struct analysis analysis = {
		.stream = job->stream, .options = job->options, .registry = job->registry};
	CLEANUP(overview_free) struct overview overview;

	overview_init(&overview);
	analysis.drawing = tracks_drawing(&overview.sink);
	analysis.options.most_rows = HTML_MOST_ROWS;
	if (job->options.invert)
		return fail_usage(err, "--invert is for a .svg or .folded file");
	if (!order_report(&analysis))
		return fail_memory(err);
	if (analysis_start(&analysis, err) || analysis_run(&analysis, err))
		return -1;
	views_warn(&analysis.results, job->input);
	return show_report(job, &analysis, &overview, err);
}
