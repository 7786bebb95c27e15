#include "cli/export_timeline.h"

#include "cli/terminal.h"
#include "engine/describe.h"
#include "engine/registry.h"
#include "render/chrome.h"
#include "render/html.h"

static int write_chrome(struct export_job *job, struct outlet *outlet, struct error *err)
{
	CLEANUP(analysis_free)
	struct analysis analysis = {.stream = job->stream, .options = job->options};
	CLEANUP(trace_info_free) struct trace_info info = {0};
	struct chrome chrome;

	chrome_init(&chrome, outlet, &analysis.arena);
	analysis.tracks = &chrome.sink;
	if (analysis_start(&analysis, err) || analysis_run(&analysis, err) ||
	    describe_trace(job->stream->source, &info, err))
		return -1;
	chrome_close(&chrome, &info);
	job->count = chrome.rows;
	if (!info.is_nanoseconds)
		say("the trace's clock counts ticks, and a viewer will show each as a nanosecond");
	return 0;
}

static bool add_view(struct analysis *analysis, const char *name, const char *argument)
{
	return array_add(&analysis->views,
			 (struct view){built_in_plugin_named(name), argument, .is_optional = true});
}

/* The weight that was asked for comes first, and must be there. */
static bool order_report(struct analysis *analysis)
{
	static const char *const views[] = {"functions", "sched", "offcpu", "locks",
					    "syscalls",  "io",    "irq"};
	static const char *const spans[] = {"call", "mark",    "wakeup", "runqueue", "offcpu",
					    "lock", "syscall", "io",     "irq"};
	static const char *const weights[] = {"cpu", "calls", "wall", "offcpu", "locks"};
	const char *asked = analysis->options.weight;
	bool ok = !asked || array_add(&analysis->trees, (struct tree_order){asked, KTR_GROUPED});

	for (size_t i = 0; i < COUNT_OF(views); i++)
		ok &= add_view(analysis, views[i], NULL);
	for (size_t i = 0; i < COUNT_OF(spans); i++)
		ok &= add_view(analysis, "hist", spans[i]);
	for (size_t i = 0; i < COUNT_OF(weights); i++)
		if (!asked || strcmp(asked, weights[i]) != 0)
			ok &= array_add(&analysis->trees,
					(struct tree_order){weights[i], KTR_GROUPED, true});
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

static int show_report(struct export_job *job, const struct analysis *analysis,
		       const struct overview *overview, struct outlet *outlet, struct error *err)
{
	CLEANUP(trace_info_free) struct trace_info info = {0};
	AUTO(free) const struct stack_tree **trees = calloc(analysis->trees.count, sizeof(void *));
	struct report report = {job->input_name,    job->words, &info,
				&analysis->results, overview,   trees};

	if (!trees || overview->failed)
		return fail_memory(err);
	if (describe_trace(job->stream->source, &info, err))
		return -1;
	array_each (order, &analysis->trees)
		if (is_worth_drawing(order))
			trees[report.tree_count++] = order->tree;
	job->count = 1;
	return render_html(outlet, &report, err);
}

static int write_html(struct export_job *job, struct outlet *outlet, struct error *err)
{
	CLEANUP(analysis_free)
	struct analysis analysis = {.stream = job->stream, .options = job->options};
	CLEANUP(overview_free) struct overview overview;

	overview_init(&overview);
	analysis.tracks = &overview.sink;
	if (!order_report(&analysis))
		return fail_memory(err);
	if (analysis_start(&analysis, err) || analysis_run(&analysis, err))
		return -1;
	return show_report(job, &analysis, &overview, outlet, err);
}

static int through_outlet(struct export_job *job,
			  int (*write)(struct export_job *, struct outlet *, struct error *),
			  struct error *err)
{
	struct outlet outlet = {job->fd};

	if (!write(job, &outlet, err))
		return outlet_finish(&outlet, err);
	buffer_free(&outlet.text);
	return -1;
}

int export_chrome(struct export_job *job, struct error *err)
{
	if (job->options.weight || job->options.by || job->options.invert)
		return fail_usage(err, "a timeline has no use for --weight, --by or --invert\n"
				       "They shape a .svg, .folded, .callgrind or .html file.");
	return through_outlet(job, write_chrome, err);
}

int export_html(struct export_job *job, struct error *err)
{
	if (job->options.invert)
		return fail_usage(err, "--invert is for a .svg or .folded file");
	return through_outlet(job, write_html, err);
}
