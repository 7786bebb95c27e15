/* `ktr uprobe` and `ktr kprobe`: a recording of probes, shown live and summed up at the end. */
#include "base/io.h"
#include "capture/command/signals.h"
#include "cli/flight/flight.h"
#include "cli/screen.h"
#include "engine/analysis.h"
#include "engine/registry.h"
#include "render/graph.h"
#include "render/results.h"
#include "session/live.h"
#include "session/output_file.h"
#include "session/terminal.h"
#include "views/describe.h"
#include "views/graph.h"

#define TERMINAL_CHUNK (4 << 10)
#define LONGEST_WAIT_NS (500 * NS_PER_MS)

struct settings {
	struct recording_settings recording;
	struct flight_settings flight;
	struct screen_options screen;
	bool quiet;
};

/* What the reader of the recording holds on to. */
struct watch {
	struct stream stream;
	struct analysis analysis;
	struct graph_renderer calls;
	struct screen screen;
	struct source *file; /* once the live trace has turned out to lack events */
	struct graph_sink
		on_terminal; /* stands before `calls`, if there is a file to fall back on */
	uint64_t waited_ns;  /* for the terminal, since a signal */
};

static const struct flag probe_flags[] = {
	{'q', "quiet", NULL, "do not print each call", set_true, offsetof(struct settings, quiet)},
	{'o', "output", "FILE",
	 "where to save (" DEFAULT_RECORDING "); a name in .dat gives a trace.dat", set_text,
	 offsetof(struct settings, recording.output)},
	{0},
};

static void watch_free(struct watch *watch)
{
	analysis_free(&watch->analysis);
	stream_close(&watch->stream);
	source_close(watch->file);
}

/* After Ctrl-C, a terminal that is behind gets the summary in place of the calls that it lacks. */
static bool show_on_terminal(struct graph_sink *sink, const struct graph_row *row)
{
	struct watch *watch = container_of(sink, struct watch, on_terminal);
	struct outlet *outlet = &watch->screen.outlet;

	if (!watch->calls.sink.row(&watch->calls.sink, row))
		return false;
	if (outlet->text.size < TERMINAL_CHUNK)
		return true;
	uint64_t start = monotonic_ns();
	bool is_written = outlet_flush(outlet);

	if (signals_have_stop())
		watch->waited_ns += monotonic_ns() - start;
	return is_written && watch->waited_ns < LONGEST_WAIT_NS;
}

static int watch_calls(struct watch *watch, struct source *source, bool quiet, struct error *err)
{
	static const struct selection all;
	struct analysis *analysis = &watch->analysis;

	if (!source || stream_open(&watch->stream, source, &all, err))
		return -1;
	analysis->stream = &watch->stream;
	if (!array_add(&analysis->views, (struct view){built_in_plugin_named("functions")}) ||
	    !array_add(&analysis->views, (struct view){built_in_plugin_named("hist"), "call"}))
		return fail_memory(err);
	if (!quiet) {
		struct time_style time = {!clock_is_nanoseconds(meta_clock(&source->meta))};

		graph_renderer_init(&watch->calls, &watch->screen.outlet, time, true);
		analysis->drawing = call_graph_drawing(
			watch->on_terminal.row ? &watch->on_terminal : &watch->calls.sink, true);
		watch->stream.merge.before_read = screen_flush;
		watch->stream.merge.context = &watch->screen;
	}
	if (analysis_start(analysis, err) || analysis_run(analysis, err))
		return -1;
	outlet_flush(&watch->screen.outlet);
	return 0;
}

/* Takes `file`. */
static int count_from_file(struct watch *watch, int file, struct error *err)
{
	if (watch->calls.rows)
		say("the output fell behind, and lacks calls; the file and the summary have them all");
	analysis_free(&watch->analysis);
	stream_close(&watch->stream);
	watch->analysis = (struct analysis){0};
	watch->stream = (struct stream){0};
	watch->file = source_open_fd(file, SOURCE_REWINDABLE, err);
	return watch_calls(watch, watch->file, true, err);
}

/* Of the histogram's tables, only the bars say something that the functions' do not. */
static void keep_only_buckets(struct results *results)
{
	struct table *buckets = results_find_table(results, "buckets");
	struct section *hist = &results->sections.items[1];

	results->sections.items[0].tables.count = 1;
	hist->tables.items[0] = buckets;
	hist->tables.count = buckets && buckets->rows.count;
	hist->notes.count = 0;
}

static int sum_up(struct watch *watch, struct error *err)
{
	CLEANUP(trace_info_free) struct trace_info info = {0};
	struct outlet *outlet = &watch->screen.outlet;
	struct results *results = &watch->analysis.results;

	if (watch->analysis.has_stopped)
		return 0;
	if (describe_trace(watch->stream.source, &info, err))
		return -1;
	if (outlet->format == OUTPUT_TEXT)
		keep_only_buckets(results);
	render_results_start(outlet);
	render_results(outlet, &(struct showing){results, &info, .after_graph = watch->calls.rows});
	return 0;
}

/* A -f that follows no other flag is for all the probes among the words. */
static bool share_filter(struct probe_settings *probes, char *const *words, int count)
{
	if (!probes->filters.count || probes->filters.items[0].probe)
		return true;
	probes->filters.items[0].probe = words[0];
	for (int i = 1; i < count; i++)
		if (!array_add(&probes->filters,
			       (struct probe_filter){words[i], probes->filters.items[0].text}))
			return false;
	return true;
}

static int take_probes(struct settings *settings, struct strings *probes,
		       const struct arguments *arguments, struct error *err)
{
	int count = arguments->after_dashes < 0 ? arguments->count : arguments->after_dashes;
	bool is_user = probes == &settings->recording.plan.probes.uprobes;

	if (!count)
		return fail_usage(err, "name a function to probe\nTry: ktr %s",
				  is_user ? "uprobe ./program:function" : "kprobe vfs_read");
	for (int i = 0; i < count; i++)
		if (!strings_add(probes, arguments->words[i]))
			return fail_memory(err);
	if (!share_filter(&settings->recording.plan.probes, arguments->words, count))
		return fail_memory(err);
	if (settings->recording.output && is_standard_output(settings->recording.output))
		return fail_usage(
			err,
			"standard output is for the calls\nTo pipe the recording: ktr record --%cprobe PROBE -o -",
			is_user ? 'u' : 'k');
	if (flight_narrow(&settings->flight, &settings->recording.plan, err))
		return -1;
	return recording_settle(&settings->recording, arguments->words + count, arguments->whole,
				err);
}

static int watch_and_sum_up(struct settings *settings, struct error *err)
{
	bool is_text = settings->screen.format == OUTPUT_TEXT, quiet = settings->quiet || !is_text;
	AUTO(close) int file = -1;
	struct recording_use use = {
		.no_status_line = !quiet, .next_view = "--graph", .saved_file = &file};

	if (settings->recording.dry_run)
		return recording_run(&settings->recording, &use, err);
	settings->recording.plan.output_to_stderr = !is_text;
	settings->screen.no_pager = true;

	AUTO(live_free) struct live *live = live_start(&settings->recording, &use, err);
	CLEANUP(watch_free)
	struct watch watch = {0};

	if (!live)
		return -1;
	if (live_source(live) && !quiet && !settings->recording.plan.command &&
	    is_terminal(STDERR_FILENO))
		say("watching; Ctrl-C ends it");
	if (isatty(STDOUT_FILENO) && !is_stream(settings->recording.output))
		watch.on_terminal.row = show_on_terminal;
	screen_open(&watch.screen, &settings->screen);
	int status = live_finish(live, watch_calls(&watch, live_source(live), quiet, err), err);

	if (status >= 0 && (use.live_lost || watch.analysis.has_stopped) && file >= 0 &&
	    !watch.screen.outlet.write_error && count_from_file(&watch, take_fd(&file), err))
		status = -1;
	if (status >= 0 && sum_up(&watch, err))
		status = -1;
	return screen_close(&watch.screen, status, err);
}

static int run(struct settings *settings, struct strings *probes, const struct arguments *arguments,
	       struct error *err)
{
	if (take_probes(settings, probes, arguments, err))
		return -1;
	if (!flight_is_asked(&settings->flight))
		return watch_and_sum_up(settings, err);
	if (settings->screen.format != OUTPUT_TEXT)
		return fail_usage(err, "a flight recorder prints only text\n"
				       "Give --format to 'ktr report', with a file that it saved.");
	return flight_run(&settings->flight, &settings->recording, err);
}

static int run_uprobe(void *state, const struct arguments *arguments, struct error *err)
{
	struct settings *settings = state;

	return run(settings, &settings->recording.plan.probes.uprobes, arguments, err);
}

static int run_kprobe(void *state, const struct arguments *arguments, struct error *err)
{
	struct settings *settings = state;

	return run(settings, &settings->recording.plan.probes.kprobes, arguments, err);
}

static void free_settings(void *state)
{
	struct settings *settings = state;

	recording_settings_free(&settings->recording);
	flight_settings_free(&settings->flight);
}

static const struct flag_group groups[] = {
	{"Output", probe_flags},
	{NULL, screen_flags, offsetof(struct settings, screen)},
	WHO_AND_HOW_GROUPS(0),
	{"Flight recorder, in place of printing each call", flight_flags,
	 offsetof(struct settings, flight)},
	WHAT_GROUPS_WITH_MIN(0),
	{0},
};

const struct command uprobe_command = {
	.name = "uprobe",
	.summary = "time a program's functions, and show each call",
	.usage = "PROBE... [WHO] [HOW] [-- COMMAND...]",
	.description =
		"Prints each call as it returns, with its arguments, result and duration, and ends\n"
		"with a table and a histogram. Leaves trace.ktr for 'ktr report --graph'. With\n"
		"nobody named, it watches whoever runs the binary until Ctrl-C.\n\n"
		"A PROBE is ./bin:func, ./bin:parse_*, libc:malloc, ./bin:ns::Class::method,\n"
		"./bin:file.c:42, ./bin:0x1234 or, for USDT, ./bin:%provider:name. Arguments come\n"
		"from DWARF, or by position: ./bin:func(name:string, n:s32). -f keeps the calls\n"
		"whose arguments or result pass a filter, and --min the slow ones.",
	.examples =
		"ktr uprobe ./server:handle_request\tWatch every call, in any process, until Ctrl-C.\n"
		"ktr uprobe -q './app:parse_*' -- ./app input.txt\tTime a family of functions in one run.\n"
		"ktr uprobe ./app:fetch -f 'size > 4096' --min 1ms\tOnly the large and slow ones.\n"
		"ktr uprobe 'libc:getenv(name:string)' -P 1234\tSee what one process looks up.",
	.groups = groups,
	.settings_size = sizeof(struct settings),
	.run = run_uprobe,
	.free_settings = free_settings,
};

const struct command kprobe_command = {
	.name = "kprobe",
	.summary = "time kernel functions, and show each call",
	.usage = "PROBE... [WHO] [HOW] [-- COMMAND...]",
	.description =
		"Prints each call as it returns, with its arguments, result and duration, and ends\n"
		"with a table and a histogram. Leaves trace.ktr for 'ktr report --graph'.\n\n"
		"A PROBE is func, module:func or a glob. Arguments go by position,\n"
		"func(fd:s32, path:ustring), or in the kernel's own form, 'func a=%di'.",
	.examples =
		"ktr kprobe 'do_sys_openat2(dfd:s32, path:ustring)' -- ls\tSee the files that ls opens.\n"
		"ktr kprobe do_sys_openat2 -f 'ret < 0' -- ls\tOnly the opens that fail.\n"
		"ktr kprobe -q vfs_fsync_range -d 10s\tTime every fsync for ten seconds.",
	.groups = groups,
	.settings_size = sizeof(struct settings),
	.run = run_kprobe,
	.free_settings = free_settings,
};
