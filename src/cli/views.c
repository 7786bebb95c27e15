#include "cli/views.h"

#include "cli/terminal.h"
#include "engine/describe.h"
#include "render/graph.h"
#include "render/results.h"

static int add_run(void *runs, const char *name, const char *value, struct error *err)
{
	CLEANUP(buffer_free) struct buffer run = {0};

	buffer_printf(&run, "%s=%s", name, value);
	return run.failed ? fail_memory(err) : add_text(runs, buffer_text(&run), err);
}

int add_hist(void *runs, const char *span, struct error *err)
{
	return add_run(runs, "hist", span, err);
}

static int add_callers(void *runs, const char *function, struct error *err)
{
	return add_run(runs, "callers", function, err);
}

static int add_lines(void *runs, const char *function, struct error *err)
{
	return add_run(runs, "lines", function, err);
}

static int add_annotate(void *runs, const char *function, struct error *err)
{
	return add_run(runs, "annotate", function, err);
}

#define AT(member) offsetof(struct view_settings, member)
#define BUILT_IN(name, help)                                  \
	{                                                     \
		0, name, NULL, help, add_text, AT(runs), name \
	}

const struct flag view_flags[] = {
	{0, "summary", NULL,
	 "one screen: what the trace holds, and the top of each view that applies", set_true,
	 AT(summary)},
	{0, "graph", NULL, "nested calls with their durations", set_true, AT(graph)},
	BUILT_IN("functions", "calls by function: total and self time, percentiles"),
	{0, "hist", "SPAN",
	 "a histogram of call[:FUNC], wakeup, runqueue, offcpu, syscall[:NAME], lock[:NAME], io, irq[:NAME], mark[:NAME] or START..END[@FIELD[=FIELD]]",
	 add_hist, AT(runs)},
	BUILT_IN("sched", "run time, switches and waits for a CPU"),
	BUILT_IN("offcpu", "time asleep or preempted, by stack"),
	BUILT_IN("locks", "waits for kernel and user locks"),
	BUILT_IN("syscalls", "system calls, with their errors"),
	BUILT_IN("io", "block I/O by device"),
	BUILT_IN("irq", "hard and soft interrupt handlers"),
	BUILT_IN("profile", "self and total time by function, from samples or any other --weight"),
	BUILT_IN("tree", "the tree of call stacks, from the top down"),
	{0, "callers", "FUNC", "who calls a function, and where its time goes", add_callers,
	 AT(runs)},
	{0, "lines", "FUNC", "a function's time by source line and inlined function", add_lines,
	 AT(runs)},
	{0, "annotate", "FUNC", "a function's time by instruction, through objdump", add_annotate,
	 AT(runs)},
	{0, "run", "NAME[=VALUE]", "any analysis that 'ktr list plugins' shows", add_text,
	 AT(runs)},
	{0, "plugin", "FILE.so", "load an analysis; with no other view, run it", add_text,
	 AT(plugin_files)},
	{0},
};

const struct flag shaping_flags[] = {
	{0, "by", "KEY", "group by pid, tgid, comm, cpu, object, or an event's field", set_text,
	 AT(options.by)},
	{0, "sort", "COLUMN", "sort the main table by a column, named as in JSON", set_text,
	 AT(options.sort)},
	{0, "top", "N", "show this many rows of each table, or events of the listing", set_count,
	 AT(options.top)},
	{0, "min", "DURATION", "leave out shorter calls and spans", set_duration,
	 AT(options.model.min_ns)},
	{0, "depth", "N", "only this many levels of calls", set_count, AT(options.model.depth)},
	{0, "root", "FUNC", "only calls of this function, or glob, and those within them", set_text,
	 AT(options.model.root)},
	{0, "stacks", NULL, "with --locks, also the waits by stack", set_true, AT(options.stacks)},
	{0, "weight", "WEIGHT",
	 "what stacks weigh: cpu, offcpu, wall, calls, locks, EVENT or EVENT.FIELD", set_text,
	 AT(options.weight)},
	{0, "invert", NULL, "with --tree, the innermost functions first", set_true,
	 AT(options.invert)},
	{0, "table", "NAME", "only this table; CSV otherwise has the main one", set_text,
	 AT(table)},
	{0},
};

bool views_are_asked(const struct view_settings *views)
{
	return views->runs.count || views->plugin_files.count || views->summary || views->graph;
}

void views_free(struct view_settings *views)
{
	strings_free(&views->runs);
	strings_free(&views->plugin_files);
}

static int add_view(struct analysis *analysis, struct view view, struct error *err)
{
	for (const struct flag *flag = view_flags; flag->name; flag++)
		view.has_flag |= !strcmp(flag->name, view.plugin->name);
	array_each (other, &analysis->views)
		if (other->plugin == view.plugin && !other->argument && !view.argument)
			return 0;
	return array_add(&analysis->views, view) ? 0 : fail_memory(err);
}

static int add_named_view(struct analysis *analysis, const struct registry *registry,
			  const char *run, struct error *err)
{
	const char *equals = strchr(run, '=');
	char name[128];

	snprintf(name, sizeof(name), "%.*s", (int)strcspn(run, "="), run);
	const struct ktr_plugin *plugin = registry_find(registry, name, err);

	if (plugin && equals && !plugin->argument)
		return fail_usage(err, "the analysis %s takes no value", name);
	return plugin ? add_view(analysis, (struct view){plugin, equals ? equals + 1 : NULL}, err)
		      : -1;
}

static int add_glances(struct analysis *analysis, struct error *err)
{
	/* A few rows of it would say nothing that those of the profile do not. */
	const struct ktr_plugin *tree = built_in_plugin_named("tree"), *plugin;

	for (size_t i = 0; (plugin = built_in_plugin(i)); i++)
		if (!plugin->argument && plugin != tree &&
		    add_view(analysis, (struct view){plugin, NULL, true}, err))
			return -1;
	return add_view(analysis, (struct view){built_in_plugin_named("hist"), "mark", true}, err);
}

int views_choose(const struct view_settings *views, struct registry *registry,
		 struct analysis *analysis, struct error *err)
{
	bool runs_loaded = !views->runs.count && !views->summary && !views->graph;

	if (registry_fill(registry, &terminal_warnings, err))
		return -1;
	array_each (path, &views->plugin_files) {
		const struct ktr_plugin *plugin = registry_load(registry, *path, err);

		if (!plugin || (runs_loaded && add_view(analysis, (struct view){plugin}, err)))
			return -1;
	}
	array_each (run, &views->runs)
		if (add_named_view(analysis, registry, *run, err))
			return -1;
	return views->summary ? add_glances(analysis, err) : 0;
}

int views_find_table(const struct view_settings *views, const struct results *results,
		     const struct table **table, struct error *err)
{
	CLEANUP(buffer_free) struct buffer names = {0};

	if (!views->table || (views->graph && !strcmp(views->table, "calls")) ||
	    (*table = results_find_table(results, views->table)))
		return 0;
	array_each (section, &results->sections)
		array_each (other, &section->tables)
			buffer_printf(&names, "%s%s", names.size ? ", " : "", (*other)->name);
	return fail_usage(err, "--table: there is no table '%s'\nThere is: %s.", views->table,
			  names.size ? buffer_text(&names) : "calls");
}

int views_show_results(const struct view_settings *views, const struct analysis *analysis,
		       struct outlet *outlet, struct error *err)
{
	CLEANUP(trace_info_free) struct trace_info info = {0};
	struct showing showing = {&analysis->results, &info, .with_head = views->summary,
				  .after_graph = analysis->graph != NULL};

	clear_status();
	if (describe_trace(analysis->stream->source, &info, err) ||
	    views_find_table(views, &analysis->results, &showing.only, err))
		return -1;
	render_results(outlet, &showing);
	/* CSV has no place for them. */
	array_each (section, &analysis->results.sections)
		array_each (note, &section->notes)
			if (outlet->format == OUTPUT_CSV ||
			    (outlet->format == OUTPUT_TEXT && showing.only))
				say("%s", *note);
	return 0;
}

static int run_with_graph(const struct view_settings *views, struct analysis *analysis,
			  struct graph_renderer *graph, struct screen *screen,
			  struct time_style time, struct error *err)
{
	render_results_start(&screen->outlet);
	graph_renderer_init(graph, &screen->outlet, time, false);
	if (analysis_run(analysis, err))
		return -1;
	graph_renderer_finish(graph);
	return analysis->has_stopped ? 0
				     : views_show_results(views, analysis, &screen->outlet, err);
}

int views_show(const struct view_settings *views, struct stream *stream,
	       const struct screen_options *options, struct time_style time, struct error *err)
{
	CLEANUP(registry_free) struct registry registry = {0};
	CLEANUP(analysis_free)
	struct analysis analysis = {.stream = stream, .options = views->options};
	struct graph_renderer graph;
	struct screen screen;

	if (views->graph && (!views->table || !strcmp(views->table, "calls")))
		analysis.graph = &graph.sink;
	if (views_choose(views, &registry, &analysis, err) || analysis_start(&analysis, err))
		return -1;
	if (analysis.graph) {
		screen_open(&screen, options);
		return screen_close(
			&screen, run_with_graph(views, &analysis, &graph, &screen, time, err), err);
	}
	if (analysis_run(&analysis, err))
		return -1;
	screen_open(&screen, options);
	render_results_start(&screen.outlet);
	return screen_close(&screen, views_show_results(views, &analysis, &screen.outlet, err),
			    err);
}
