#include "cli/input.h"
#include "cli/screen.h"
#include "engine/listing.h"
#include "render/listing.h"

struct settings {
	struct input input;
	struct screen_options screen;
	struct listing_style style;
};

static const struct flag listing_flags[] = {
	{'t', "nanoseconds", NULL, "show all nine decimals of a time", set_true,
	 offsetof(struct listing_style, time.all_digits)},
	{'l', "latency", NULL, "show the flags: interrupts off, reschedule, context, preempt depth",
	 set_true, offsetof(struct listing_style, show_flags)},
	{'R', "raw", NULL, "show raw fields in place of the kernel's text", set_true,
	 offsetof(struct listing_style, raw)},
	{0},
};

static int run(void *state, const struct arguments *arguments, struct error *err)
{
	struct settings *settings = state;
	AUTO(source_close)
	struct source *source = input_open(&settings->input, arguments, SOURCE_ONCE, err);
	CLEANUP(stream_close) struct stream stream = {0};
	struct listing_renderer renderer;
	struct screen screen;
	uint64_t listed = 0;

	if (!source || stream_open(&stream, source, &settings->input.selection, err))
		return -1;
	settings->style.time.is_ticks = !clock_is_nanoseconds(meta_clock(&source->meta));
	screen_open(&screen, &settings->screen);
	listing_renderer_init(&renderer, &screen.outlet, settings->style);
	if (screen_close(&screen, run_listing(&stream, &renderer.sink, 0, &listed, err), err))
		return -1;
	if (!listed)
		input_explain_nothing(&stream);
	return input_verdict(&settings->input, source, err);
}

const struct command report_command = {
	.name = "report",
	.summary = "list a trace's events",
	.usage = "[FILE] [OPTION...]",
	.description = "Lists the events of a .ktr file or a trace.dat in time order.",
	.examples = "ktr report\tList trace.ktr.",
	.groups =
		(const struct flag_group[]){
			{"Input and output", input_flags, offsetof(struct settings, input)},
			{NULL, screen_flags, offsetof(struct settings, screen)},
			{"The listing", listing_flags, offsetof(struct settings, style)},
			{"Select", select_flags, offsetof(struct settings, input)},
			{0},
		},
	.settings_size = sizeof(struct settings),
	.run = run,
	.free_settings = input_free,
};
