#include "cli/diff_results.h"
#include "render/flame.h"
#include "render/results.h"
#include "session/output_file.h"
#include "session/terminal.h"
#include "views/describe.h"

struct percentage {
	bool is_given;
	double fraction;
};

struct settings {
	struct input input;
	struct screen_options screen;
	struct view_settings views;
	struct percentage fail_over, noise;
	const char *picture;
};

/* One of the two traces. It must not move. */
struct reading {
	struct input input;
	struct source *source;
	struct stream stream;
	struct registry registry;
	struct analysis analysis;
	struct trace_info info;
};

static int set_percentage(void *target, const char *value, struct error *err)
{
	size_t length = strspn(value, "0123456789.");
	char *end;
	double percent = strtod(value, &end);

	if (!length || end != value + length || (*end && strcmp(end, "%") != 0))
		return fail_usage(err, "'%s' is not a percentage, such as 10%%", value);
	*(struct percentage *)target = (struct percentage){true, percent / 100};
	return 0;
}

static const struct flag diff_flags[] = {
	{0, "fail-over", "PERCENT", "exit with 4 if a row rose by more than this, beyond noise",
	 set_percentage, offsetof(struct settings, fail_over)},
	{0, "noise", "PERCENT", "how much two runs differ for no reason on this machine (5%)",
	 set_percentage, offsetof(struct settings, noise)},
	{'o', "output", "FILE.svg", "also draw a differential flame graph", set_text,
	 offsetof(struct settings, picture)},
	{0},
};

static int check_usage(const struct settings *settings, const struct arguments *arguments,
		       struct error *err)
{
	if (arguments->count != SIDES)
		return fail_usage(err, "diff takes two traces\nRun: ktr diff OLD NEW [VIEW]");
	if (!strcmp(arguments->words[OLD], "-") && !strcmp(arguments->words[NEW], "-"))
		return fail_usage(err, "only one of the traces can be standard input");
	if (settings->views.graph)
		return fail_usage(err, "--graph lists single calls, which cannot be matched\n"
				       "Compare --functions, or --tree --weight calls.");
	if (settings->picture && !ends_with(settings->picture, ".svg"))
		return fail_usage(
			err,
			"-o: '%s' does not end in .svg\n"
			"It names a flame graph. For a table, use --format and redirect the output.",
			settings->picture);
	return 0;
}

static void close_readings(struct reading (*readings)[SIDES])
{
	for (struct reading *reading = *readings; reading < *readings + SIDES; reading++) {
		trace_info_free(&reading->info);
		analysis_free(&reading->analysis);
		registry_free(&reading->registry);
		stream_close(&reading->stream);
		source_close(reading->source);
	}
}

static int start_reading(const struct settings *settings, struct reading *reading, const char *path,
			 struct error *err)
{
	struct analysis *analysis = &reading->analysis;
	struct view_settings views = settings->views;
	struct tree_order order = {.flags = (views.options.invert ? KTR_INVERTED : 0) |
					    (views.options.by ? KTR_GROUPED : 0)};

	reading->input = settings->input;
	reading->input.path = path;
	reading->source = input_open(&reading->input, &(struct arguments){0}, SOURCE_ONCE, err);
	if (!reading->source ||
	    (settings->picture && input_protect(&reading->input, settings->picture, err)) ||
	    stream_open(&reading->stream, reading->source, &settings->input.selection, err))
		return -1;
	input_follow(&reading->input, &reading->stream);
	*analysis = (struct analysis){&reading->stream, views.options};
	analysis->options.sysroot = settings->input.sysroot;
	analysis->options.vmlinux = settings->input.vmlinux;
	analysis->options.is_comparison = true;
	/* These apply to the comparison, which needs every row in its place. */
	analysis->options.sort = NULL;
	analysis->options.top = 0;
	views.summary |= !views_are_asked(&views);
	if (settings->picture && !array_add(&analysis->trees, order))
		return fail_memory(err);
	if (views_choose(&views, &reading->registry, analysis, err))
		return -1;
	return analysis_start(analysis, err) ? error_context(err, "%s", path) : 0;
}

static int finish_reading(struct diff *diff, enum side side, struct reading *reading,
			  struct error *err)
{
	if (analysis_run(&reading->analysis, err) ||
	    describe_trace(reading->source, &reading->info, err))
		return error_context(err, "%s", reading->input.path);
	clear_status();
	reading->input.has_warnings = reading->analysis.results.warnings.count;
	if (diff_take(diff, side, &reading->analysis, err))
		return -1;
	if (!diff->pictures[side]) {
		analysis_free(&reading->analysis);
		reading->analysis = (struct analysis){0};
	}
	return 0;
}

static int draw(const struct settings *settings, const struct diff *diff, struct error *err)
{
	CLEANUP(output_close) struct output output = {0};
	char subtitle[512];

	if (output_open(&output, settings->picture, err))
		return -1;
	struct outlet outlet = {output.fd};

	snprintf(subtitle, sizeof(subtitle), "%s → %s", diff->paths[OLD], diff->paths[NEW]);
	render_flame(&outlet,
		     &(struct flame){&diff->trees->tree, subtitle, settings->views.options.invert,
				     diff->trees->changes});
	if (outlet_finish(&outlet, err) || output_finish(&output, &terminal_warnings, err))
		return -1;
	say("wrote a differential flame graph to %s", output.path);
	return 0;
}

static int show(const struct settings *settings, const struct diff *diff,
		const struct reading *readings, struct error *err)
{
	struct screen screen;

	screen_open(&screen, &settings->screen);
	render_results_start(&screen.outlet);
	render_results(&screen.outlet, &(struct showing){&diff->results, &readings[NEW].info,
							 .old_info = &readings[OLD].info});
	/* The gate's answer must not depend on whether all was read. */
	if (screen_close(&screen, 0, err) && err->code != EPIPE)
		return -1;
	array_each (section, &diff->results.sections)
		array_each (note, &section->notes)
			if (settings->screen.format == OUTPUT_CSV)
				say("%s", *note);
	return 0;
}

static int exit_status(const struct diff *diff, const struct reading *readings, struct error *err)
{
	int status = EXIT_DONE;

	for (enum side side = OLD; side < SIDES; side++) {
		int verdict = input_verdict(&readings[side].input, err);

		if (verdict < 0)
			return -1;
		status = MAX(status, verdict);
	}
	array_each (warning, &diff->results.warnings)
		say("warning: %s", *warning);
	array_each (complaint, &diff->complaints)
		say("%s", *complaint);
	return diff->has_tripped ? EXIT_REGRESSED : status;
}

static int run(void *state, const struct arguments *arguments, struct error *err)
{
	const struct settings *settings = state;
	CLEANUP(close_readings) struct reading readings[SIDES] = {0};
	CLEANUP(diff_free)
	struct diff diff = {
		.views = &settings->views,
		.is_for_people = settings->screen.format == OUTPUT_TEXT,
		.drift = settings->noise.is_given ? settings->noise.fraction : USUAL_DRIFT,
		.has_limit = settings->fail_over.is_given,
		.limit = settings->fail_over.fraction,
	};

	if (check_usage(settings, arguments, err))
		return -1;
	if (diff.has_limit && !settings->noise.is_given)
		diff.drift = MIN(diff.drift, diff.limit);
	for (enum side side = OLD; side < SIDES; side++) {
		diff.paths[side] = arguments->words[side];
		if (start_reading(settings, &readings[side], diff.paths[side], err))
			return -1;
	}
	if (finish_reading(&diff, OLD, &readings[OLD], err) ||
	    finish_reading(&diff, NEW, &readings[NEW], err) || diff_make(&diff, err) ||
	    (diff.trees && draw(settings, &diff, err)) || show(settings, &diff, readings, err))
		return -1;
	return exit_status(&diff, readings, err);
}

static void free_settings(void *state)
{
	struct settings *settings = state;

	input_free(&settings->input);
	views_free(&settings->views);
}

const struct command diff_command = {
	.name = "diff",
	.summary = "compare two traces, and tell change from noise",
	.usage = "OLD NEW [VIEW...] [OPTION...]",
	.description =
		"Compares the main table of each view, or else the first of --summary that both\n"
		"traces have. Rows are matched by name. What changed beyond noise comes first, the\n"
		"largest change at the top. --sort names the column to judge.",
	.examples =
		"ktr diff before.ktr after.ktr\tSee which functions take more or less time.\n"
		"ktr diff old.ktr new.ktr --functions --fail-over 10%\tFail a CI job if a traced function got a tenth slower.\n"
		"ktr diff old.ktr new.ktr --syscalls --sort p99\tCompare the tail latency of system calls.\n"
		"ktr diff old.ktr new.ktr --weight wall -o diff.svg\tDraw where the wall-clock time changed.",
	.groups =
		(const struct flag_group[]){
			{"Compare", diff_flags, 0},
			{"Views", view_flags, offsetof(struct settings, views)},
			{"Select", select_flags, offsetof(struct settings, input)},
			{"Shape a view", shaping_flags, offsetof(struct settings, views)},
			{"Input and output", strict_flags, offsetof(struct settings, input)},
			{NULL, screen_flags, offsetof(struct settings, screen)},
			{0},
		},
	.settings_size = sizeof(struct settings),
	.run = run,
	.free_settings = free_settings,
};
