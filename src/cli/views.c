#include "cli/views.h"

#include "cli/relay.h"
#include "render/graph.h"
#include "render/results.h"
#include "session/terminal.h"
#include "views/describe.h"
#include "views/graph.h"

static bool describe_view_flag(const struct ktr_plugin *plugin, struct flag *flag)
{
	flag->value = plugin->argument;
	flag->help = plugin->help ? plugin->help : plugin->summary;
	return true;
}

#define AT(member) offsetof(struct view_settings, member)

const struct flag view_flags[] = {
	{0, "summary", NULL,
	 "one screen: what the trace holds, and the top of each view that applies", set_true,
	 AT(summary)},
	{0, "graph", NULL, "nested calls with their durations", set_true, AT(graph)},
	{.apply = add_text, .offset = AT(runs), .of_analysis = describe_view_flag},
	{0, "run", "NAME[=VALUE]", "any analysis that 'ktr list plugins' shows", add_text,
	 AT(runs)},
	{0, "plugin", "FILE.so", "load an analysis; with no other view, run it", add_text,
	 AT(plugin_files)},
	{0},
};

const struct flag shaping_flags[] = {
	{0, "by", "KEY,...", "group by pid, tgid, comm, cgroup, cpu, object, or an event's field",
	 set_text, AT(options.by)},
	{0, "sort", "COLUMN",
	 "sort the main table, or that of --table, by a column named as in JSON", set_text,
	 AT(options.sort)},
	{0, "top", "N", "show this many rows of each table, or events of the listing", set_count,
	 AT(options.top)},
	{0, "min", "DURATION", "leave out shorter calls and spans", set_duration,
	 AT(options.model.min_ns)},
	{0, "depth", "N", "only this many levels of calls", set_count, AT(options.model.depth)},
	{0, "root", "FUNC", "only calls of this function, or glob, and those within them", set_text,
	 AT(options.model.root)},
	{0, "stacks", NULL, "with --locks, also the waits and the holders by stack", set_true,
	 AT(options.stacks)},
	{0, "weight", "WEIGHT",
	 "cpu, offcpu, offwake, wall, critical[:SPAN], calls, locks, allocations, leaks or EVENT[.FIELD]",
	 set_text, AT(options.weight)},
	{0, "invert", NULL, "with --tree, the innermost functions first", set_true,
	 AT(options.invert)},
	{0, "self", NULL, "keep ktr's own threads in profiles", set_true,
	 AT(options.model.shows_own_tasks)},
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

static int add_glances(struct analysis *analysis, const struct registry *registry,
		       struct error *err)
{
	for (enum ktr_summary_place place = KTR_SUMMARY_TOP; place <= KTR_SUMMARY_END; place++) {
		array_each (entry, &registry->entries) {
			const struct ktr_plugin *plugin = entry->plugin;

			if (plugin->in_summary == place &&
			    (plugin->summary_value || !plugin->argument) &&
			    add_view(analysis, (struct view){plugin, plugin->summary_value, true},
				     err))
				return -1;
		}
	}
	return 0;
}

int views_choose(const struct view_settings *views, struct registry *registry,
		 struct analysis *analysis, struct error *err)
{
	bool runs_loaded = !views->runs.count && !views->summary && !views->graph;

	analysis->registry = registry;
	analysis->options.sorted_table = views->table;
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
	return views->summary ? add_glances(analysis, registry, err) : 0;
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

void views_warn(const struct results *results, struct input *input)
{
	array_each (warning, &results->warnings)
		say("warning: %s", *warning);
	input->has_warnings |= results->warnings.count > 0;
}

/* For an analysis that has run, once render_results_start() has. */
static int show_results(const struct view_settings *views, const struct analysis *analysis,
			struct outlet *outlet, struct relay *relay, struct error *err)
{
	CLEANUP(trace_info_free) struct trace_info info = {0};
	struct showing showing = {&analysis->results, &info, .with_head = views->summary,
				  .after_graph = analysis->drawing.sink != NULL};

	clear_status();
	if (describe_trace(analysis->stream->source, &info, err) ||
	    views_find_table(views, &analysis->results, &showing.only, err))
		return -1;
	if (relay) {
		relay_results(relay, &showing);
		return 0;
	}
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
			  struct graph_renderer *graph, struct screen *screen, struct relay *relay,
			  struct time_style time, struct error *err)
{
	render_results_start(&screen->outlet);
	graph_renderer_init(graph, &screen->outlet, time, false);
	if (analysis_run(analysis, err))
		return -1;
	graph_renderer_finish(graph);
	return analysis->has_stopped ? 0
				     : show_results(views, analysis, &screen->outlet, relay, err);
}

static int show_on_screen(const struct view_settings *views, const struct analysis *analysis,
			  const struct screen_options *options, struct relay *relay,
			  struct error *err)
{
	struct screen screen;

	screen_open(&screen, options);
	render_results_start(&screen.outlet);
	return screen_close(&screen, show_results(views, analysis, &screen.outlet, relay, err),
			    err);
}

int views_show_answer(const struct view_settings *views, const struct analysis *analysis,
		      struct input *input, const struct screen_options *screen, struct error *err)
{
	if (show_on_screen(views, analysis, screen, input->relay, err))
		return -1;
	views_warn(&analysis->results, input);
	return input_verdict(input, err);
}

int views_show(const struct view_settings *views, struct input *input, struct stream *stream,
	       const struct screen_options *options, struct time_style time, struct error *err)
{
	CLEANUP(registry_free) struct registry registry = {0};
	CLEANUP(analysis_free)
	struct analysis analysis = {.stream = stream, .options = views->options};
	struct graph_renderer graph;
	struct screen screen;
	int result;

	if (views->graph && (!views->table || !strcmp(views->table, "calls")))
		analysis.drawing = call_graph_drawing(
			input->relay ? relay_graph(input->relay, time) : &graph.sink, false);
	if (views_choose(views, &registry, &analysis, err) || analysis_start(&analysis, err))
		return -1;
	if (analysis.drawing.sink) {
		screen_open(&screen, options);
		result = screen_close(
			&screen,
			run_with_graph(views, &analysis, &graph, &screen, input->relay, time, err),
			err);
	} else {
		result = analysis_run(&analysis, err)
				 ? -1
				 : show_on_screen(views, &analysis, options, input->relay, err);
	}
	views_warn(&analysis.results, input);
	return result;
}
