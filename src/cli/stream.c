#include "cli/record/flags.h"
#include "cli/screen.h"
#include "render/listing.h"
#include "session/live.h"
#include "views/listing/listing.h"

struct settings {
	struct recording_settings recording;
	struct screen_options screen;
	struct listing_style style;
};

/* Their letters in `ktr report` mean other things to a recording. */
static const struct flag listing_flags[] = {
	{0, "nanoseconds", NULL, "show all nine decimals of a time", set_true,
	 offsetof(struct listing_style, time.all_digits)},
	{0, "latency", NULL, "show the flags: interrupts off, reschedule, context, preempt depth",
	 set_true, offsetof(struct listing_style, show_flags)},
	{0, "raw", NULL, "show raw fields in place of the kernel's text", set_true,
	 offsetof(struct listing_style, raw)},
	{0},
};

static int list_as_it_comes(struct settings *settings, struct source *source, struct error *err)
{
	CLEANUP(stream_close) struct stream stream = {0};
	const struct selection all = {0};
	struct listing_renderer renderer;
	struct screen screen;
	uint64_t listed = 0;

	if (!source || stream_open(&stream, source, &all, err))
		return -1;
	settings->screen.no_pager = true;
	settings->style.time.is_ticks = !clock_is_nanoseconds(meta_clock(&source->meta));
	screen_open(&screen, &settings->screen);
	listing_renderer_init(&renderer, &screen.outlet, settings->style);
	stream.merge.before_read = screen_flush;
	stream.merge.context = &screen;
	return screen_close(&screen, run_listing(&stream, &renderer.sink, 0, &listed, err), err);
}

static int run(void *state, const struct arguments *arguments, struct error *err)
{
	struct settings *settings = state;
	struct recording_use use = {.no_file = true, .no_status_line = true};

	if (recording_lacks_what(&settings->recording))
		return fail_usage(
			err,
			"stream needs something to show\nTry: ktr stream -e sched:sched_process_exec");
	if (recording_settle(&settings->recording, arguments->words, arguments->whole, err))
		return -1;
	if (settings->recording.dry_run)
		return recording_run(&settings->recording, &use, err);
	/* The command's own output would spoil what a program is to parse. */
	settings->recording.plan.output_to_stderr = settings->screen.format != OUTPUT_TEXT;

	AUTO(live_free) struct live *live = live_start(&settings->recording, &use, err);

	return live ? live_finish(live, list_as_it_comes(settings, live_source(live), err), err)
		    : -1;
}

const struct command stream_command = {
	.name = "stream",
	.summary = "list events as they happen, with no file",
	.usage = "WHAT [WHO] [HOW] [[--] COMMAND...]",
	.description =
		"Records as 'ktr record' does, and prints the listing of 'ktr report' a moment\n"
		"later, in time order. If the reader cannot keep up, a line says what was lost.",
	.examples =
		"ktr stream -e sched:sched_process_exec\tWatch programs start, until Ctrl-C.\n"
		"ktr stream -e syscalls --format json ls | jq .event\tTake a command's system calls into a script.",
	.groups =
		(const struct flag_group[]){
			WHAT_GROUPS_WITH_MIN(0),
			WHO_AND_HOW_GROUPS(0),
			{"The listing", listing_flags, offsetof(struct settings, style)},
			{NULL, screen_flags, offsetof(struct settings, screen)},
			{0},
		},
	.first_word_ends_options = true,
	.settings_size = sizeof(struct settings),
	.run = run,
	.free_settings = recording_settings_free,
};
