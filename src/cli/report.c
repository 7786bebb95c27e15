#include "base/escape.h"
#include "cli/relay.h"
#include "cli/views.h"
#include "print/traceevent/client.h"
#include "render/listing.h"
#include "session/terminal.h"
#include "views/listing/listing.h"

struct settings {
	struct input input;
	struct screen_options screen;
	struct listing_style style;
	struct view_settings views;
	bool aligns_times, no_text_plugins;
};

static const struct flag listing_flags[] = {
	{'t', "nanoseconds", NULL, "show all nine decimals of a time", set_true,
	 offsetof(struct listing_style, time.all_digits)},
	{'l', "latency", NULL, "show the flags: interrupts off, reschedule, context, preempt depth",
	 set_true, offsetof(struct listing_style, show_flags)},
	{'R', "raw", NULL, "show raw fields in place of the kernel's text", set_true,
	 offsetof(struct listing_style, raw)},
	{0, "ts-diff", NULL, "show the time since the event before, in microseconds; with -t in ns",
	 set_true, offsetof(struct listing_style, shows_steps)},
	{0},
};

static const struct flag event_flags[] = {
	{0, "align-ts", NULL, "show times from the trace's first event, in --graph too", set_true,
	 offsetof(struct settings, aligns_times)},
	{'N', "no-plugins", NULL, "print events without libtraceevent's plugins", set_true,
	 offsetof(struct settings, no_text_plugins)},
	{0},
};

static int check_time_flags(const struct settings *settings, struct error *err)
{
	bool is_text = settings->screen.format == OUTPUT_TEXT;
	bool has_views = views_are_asked(&settings->views);

	if (settings->style.shows_steps && (has_views || !is_text))
		return fail_usage(err, "--ts-diff is for the listing, as text\n"
				       "For the gaps between events, try --hist EVENT..EVENT.");
	if (settings->aligns_times && ((has_views && !settings->views.graph) || !is_text))
		return fail_usage(err, "--align-ts is for the listing and --graph, as text");
	return 0;
}

/* Whatever is selected, so that two listings of one trace agree. */
static int find_first_time(struct source *source, uint64_t *ts, struct error *err)
{
	const struct selection all = {0};
	struct stream stream = {0};
	struct item item;
	int got = stream_open(&stream, source, &all, err) ? -1 : 1;

	while (got > 0 && (got = stream_next(&stream, &item, err)) > 0 && item.type != ITEM_EVENT)
		;
	*ts = got > 0 ? item.ts : 0;
	stream_close(&stream);
	return got < 0 ? -1 : source_rewind(source, err);
}

static int refuse_shaping(const struct view_settings *views, struct error *err)
{
	const struct analysis_options *options = &views->options;

	if (options->by || options->sort || options->stacks || options->weight || options->invert ||
	    options->model.min_ns || options->model.depth || options->model.root || views->table)
		return fail_usage(
			err,
			"--by, --sort, --min, --depth, --root, --stacks, --weight, --invert and --table shape a view\n"
			"Name one, such as --graph, --functions or --sched.");
	return 0;
}

/* The kernel gives what a latency tracer or a hist trigger found as text only. */
static bool show_worst_case(struct outlet *outlet, const struct stream *stream)
{
	const char *worst_case = meta_get(&stream->source->meta, META_WORST_CASE);
	const char *histograms = meta_get(&stream->source->meta, META_HISTOGRAMS);

	escape_lines_for_terminal(&outlet->text, bytes_of(worst_case ?: ""));
	escape_lines_for_terminal(&outlet->text, bytes_of(histograms ?: ""));
	return worst_case || histograms;
}

static int list_events(const struct settings *settings, struct stream *stream, struct error *err)
{
	uint64_t limit = settings->views.options.top, listed = 0;
	struct listing_renderer renderer;
	struct screen screen;

	screen_open(&screen, &settings->screen);
	bool has_worst_case =
		settings->screen.format == OUTPUT_TEXT && show_worst_case(&screen.outlet, stream);

	listing_renderer_init(&renderer, &screen.outlet, settings->style);
	struct relay *relay = settings->input.relay;
	struct listing_sink *sink = relay ? relay_listing(relay, settings->style) : &renderer.sink;

	if (screen_close(&screen, run_listing(stream, sink, limit, &listed, err), err))
		return -1;
	if (!listed && !has_worst_case)
		input_explain_nothing(stream);
	return 0;
}

static int run(void *state, const struct arguments *arguments, struct error *err)
{
	struct settings *settings = state;
	bool has_views = views_are_asked(&settings->views);

	if ((!has_views && refuse_shaping(&settings->views, err)) ||
	    check_time_flags(settings, err))
		return -1;
	settings->views.options.sysroot = settings->input.sysroot;
	settings->views.options.vmlinux = settings->input.vmlinux;
	AUTO(source_close)
	struct source *source =
		input_open(&settings->input, arguments,
			   settings->aligns_times ? SOURCE_REWINDABLE : SOURCE_ONCE, err);
	CLEANUP(stream_close) struct stream stream = {0};

	if (!source ||
	    (settings->aligns_times &&
	     find_first_time(source, &settings->style.time.origin, err)) ||
	    stream_open(&stream, source, &settings->input.selection, err))
		return -1;
	AUTO(traceevent_free)
	struct traceevent *plugins = settings->no_text_plugins
					     ? NULL
					     : traceevent_new(&source->meta, &terminal_warnings);

	stream.text_plugins = plugins;
	settings->style.time.is_ticks = !clock_is_nanoseconds(meta_clock(&source->meta));
	/* What is printed as it is read would run into the status line. */
	if ((has_views && !settings->views.graph) || arguments->relay)
		input_follow(&settings->input, &stream);
	if (has_views ? views_show(&settings->views, &settings->input, &stream, &settings->screen,
				   settings->style.time, err)
		      : list_events(settings, &stream, err))
		return -1;
	return input_verdict(&settings->input, err);
}

static void free_settings(void *state)
{
	struct settings *settings = state;

	input_free(&settings->input);
	views_free(&settings->views);
}

const struct command report_command = {
	.name = "report",
	.summary = "list a trace's events, or analyse them",
	.usage = "[FILE] [VIEW...] [OPTION...]",
	.description =
		"With no view, lists the events in time order. Several views share one pass over\n"
		"the file. FILE is trace.ktr, or else trace.dat or perf.data. A cut or damaged\n"
		"file gives all that is intact, and exits with 3.",
	.examples =
		"ktr report --summary\tSee what a trace holds, and where to look next.\n"
		"ktr report -e sched_switch --comm nginx --from +2s\tList one program's context switches, from two seconds in.\n"
		"ktr report --graph --min 100us\tShow the calls that took at least 100 microseconds.\n"
		"ktr report --hist wakeup --by comm\tCompare wakeup latencies by program.\n"
		"ktr report --sched --format json | jq .tables.tasks\tTake the scheduler's figures into a script.",
	.groups =
		(const struct flag_group[]){
			{"Views", view_flags, offsetof(struct settings, views)},
			{"Select", select_flags, offsetof(struct settings, input)},
			{"Shape a view", shaping_flags, offsetof(struct settings, views)},
			{"The listing", listing_flags, offsetof(struct settings, style)},
			{NULL, event_flags},
			{"Input and output", input_flags, offsetof(struct settings, input)},
			{NULL, strict_flags, offsetof(struct settings, input)},
			{NULL, screen_flags, offsetof(struct settings, screen)},
			{0},
		},
	.settings_size = sizeof(struct settings),
	.run = run,
	.free_settings = free_settings,
};
