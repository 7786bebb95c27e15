#include "views/whatif/whatif.h"

#include "cli/views.h"
#include "session/terminal.h"

struct settings {
	struct input input;
	struct screen_options screen;
	struct view_settings views;
	struct registry registry;
	const char *span;
	struct speedups {
		struct speedup *items;
		size_t count, capacity;
	} speedups;
};

#define AT(member) offsetof(struct settings, member)

static int add_speedup(void *target, const char *value, struct error *err)
{
	struct speedup speedup;

	if (speedup_parse(&speedup, value, err))
		return -1;
	return array_add((struct speedups *)target, speedup) ? 0 : fail_memory(err);
}

static const struct flag whatif_flags[] = {
	{0, "faster", "NAME=2x",
	 "make a function, lock, disk or process so much faster; may be repeated", add_speedup,
	 AT(speedups)},
	{0, "span", "SPAN", "predict the mean and p99 of these, and not the whole command",
	 set_text, AT(span)},
	{0, "top", "N", "without --faster, try N candidates (12)", set_count,
	 AT(views.options.top)},
	{0, "table", "NAME", "only this table: prediction or candidates", set_text,
	 AT(views.table)},
	{0, "plugin", "FILE.so", "load a plugin that makes the span", add_text,
	 AT(views.plugin_files)},
	{0},
};

static void whatif_free(struct whatif *whatif)
{
	analysis_free(&whatif->analysis);
}

static int run(void *state, const struct arguments *arguments, struct error *err)
{
	struct settings *settings = state;

	if (registry_fill_with(&settings->registry, &settings->views.plugin_files,
			       &terminal_warnings, err) ||
	    (settings->span && registry_check_span(&settings->registry, settings->span, err)))
		return -1;
	AUTO(source_close)
	struct source *source = input_open(&settings->input, arguments, SOURCE_REWINDABLE, err);
	CLEANUP(stream_close) struct stream stream = {0};
	CLEANUP(whatif_free)
	struct whatif whatif = {
		settings->span,
		settings->speedups.items,
		settings->speedups.count,
		{&stream, settings->views.options, .registry = &settings->registry}};

	if (!source || stream_open(&stream, source, &settings->input.selection, err))
		return -1;
	input_follow(&settings->input, &stream);
	if (whatif_answer(&whatif, err))
		return -1;
	return views_show_answer(&settings->views, &whatif.analysis, &settings->input,
				 &settings->screen, err);
}

static void free_settings(void *state)
{
	struct settings *settings = state;

	input_free(&settings->input);
	views_free(&settings->views);
	registry_free(&settings->registry);
	array_free(&settings->speedups);
}

const struct command whatif_command = {
	.name = "whatif",
	.summary = "predict what making something faster would save",
	.usage = "[FILE] [OPTION...]",
	.description =
		"Replays the threads of a recording, with their waits for each other and for CPUs,\n"
		"and with something made faster. Without --faster, ranks what is worth speeding up.\n"
		"A plain 'ktr record COMMAND' records what it needs; locks need --locks too, and\n"
		"disks --io.\n"
		"\n"
		"NAME may be a glob, and may start with function:, lock:, disk: or process:.",
	.examples =
		"ktr whatif\tRank what is worth speeding up.\n"
		"ktr whatif --faster parse=2x\tPredict the run time with parse twice as fast.\n"
		"ktr whatif --span call:handle --faster vda=4x\tPredict a call with a faster disk.",
	.groups =
		(const struct flag_group[]){
			{"Predict", whatif_flags},
			{"Select", select_flags, AT(input)},
			{"Input and output", input_flags, AT(input)},
			{NULL, strict_flags, AT(input)},
			{NULL, screen_flags, AT(screen)},
			{0},
		},
	.settings_size = sizeof(struct settings),
	.run = run,
	.free_settings = free_settings,
};
