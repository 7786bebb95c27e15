#include "render/info.h"
#include "cli/input.h"
#include "cli/screen.h"
#include "views/describe.h"

struct settings {
	struct input input;
	struct screen_options screen;
};

static int read_through(struct source *source, struct error *err)
{
	CLEANUP(batch_free) struct batch batch = {0};
	uint64_t horizon;
	int got;

	do
		got = source_next(source, &batch, &horizon, err);
	while (got > 0);
	return got;
}

static int run(void *state, const struct arguments *arguments, struct error *err)
{
	struct settings *settings = state;

	settings->input.needs_no_names = true;

	AUTO(free) uint8_t *no_kinds = calloc(RECORD_LOSS, sizeof(*no_kinds));
	AUTO(source_close)
	struct source *source = input_open(&settings->input, arguments, SOURCE_ONCE, err);
	CLEANUP(trace_info_free) struct trace_info info = {0};
	struct screen screen;

	if (!source)
		return -1;
	source->wants.kinds = no_kinds;
	if (read_through(source, err) || describe_trace(source, &info, err))
		return -1;
	screen_open(&screen, &settings->screen);
	render_info(&screen.outlet, &info);
	return screen_close(&screen, 0, err) ? -1 : input_verdict(&settings->input, err);
}

const struct command info_command = {
	.name = "info",
	.summary = "say what a trace holds, and whether it is whole",
	.usage = "[FILE] [OPTION...]",
	.description =
		"Checks a trace, and shows where and when it was recorded, its events by kind\n"
		"and by CPU, and what was lost. FILE is trace.ktr, or else trace.dat or\n"
		"perf.data. A cut or damaged file exits with 3.",
	.examples = "ktr info\tDescribe trace.ktr.\n"
		    "ktr info board.dat --format json | jq .lost\tCount the lost events.",
	.groups =
		(const struct flag_group[]){
			{"Options", input_flags, offsetof(struct settings, input)},
			{NULL, strict_flags, offsetof(struct settings, input)},
			{NULL, screen_flags, offsetof(struct settings, screen)},
			{0},
		},
	.settings_size = sizeof(struct settings),
	.run = run,
	.free_settings = input_free,
};
