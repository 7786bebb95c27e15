/* show, pause and resume: a look at what `start` records, and a break in it. */
#include "base/escape.h"
#include "base/io.h"
#include "capture/started.h"
#include "cli/record/commands.h"
#include "cli/screen.h"
#include "session/terminal.h"
#include "tracefs/journal.h"

struct show_settings {
	struct screen_options screen;
	bool snapshot;
};

static int page_through(FILE *file, const struct screen_options *options, struct error *err)
{
	AUTO(free) char *line = NULL;
	struct screen screen;
	size_t capacity = 0;
	ssize_t length;

	rewind(file);
	screen_open(&screen, options);
	while (outlet_flush_if_full(&screen.outlet) &&
	       (length = getline(&line, &capacity, file)) > 0)
		escape_lines_for_terminal(&screen.outlet.text, (struct bytes){line, length});
	return screen_close(&screen,
			    ferror(file) ? fail_errno(err, "cannot read a scratch file") : 0, err);
}

static int show(FILE *scratch, const struct show_settings *settings, struct error *err)
{
	struct started_text text = {0};

	if (started_show(fileno(scratch), settings->snapshot, &text, &terminal_warnings, err) ||
	    page_through(scratch, &settings->screen, err))
		return -1;
	if (text.is_cut)
		say("warning: events came faster than they could be shown, so this stops short\n"
		    "To see the latest, run 'ktr pause' first.");
	say("the kernel holds %s event%s, and %s", show_count(text.events).text,
	    plural(text.events), text.is_off ? "tracing is off" : "is recording");
	return EXIT_DONE;
}

/* By way of a file, so that an open pager keeps nobody from stopping the recording. */
static int run_show(void *settings, const struct arguments *arguments, struct error *err)
{
	if (expect_no_words("show", arguments, err))
		return -1;
	if (!journal_any_kept())
		return fail_usage(
			err,
			"show is for what 'ktr start' records, and %s\n"
			"'ktr report' lists a file's events, and 'ktr stream' shows them live.",
			geteuid() ? "that takes root" : "nothing was started");
	int fd = open_scratch_file();
	FILE *scratch = fd < 0 ? NULL : fdopen(fd, "r");

	if (!scratch) {
		close_at(&fd);
		return fail_errno(err, "cannot make a scratch file\nName a folder with TMPDIR.");
	}
	int status = show(scratch, settings, err);

	fclose(scratch);
	return status;
}

static const struct flag show_flags[] = {
	{'s', "snapshot", NULL, "what a snapshot trigger has put aside", set_true,
	 offsetof(struct show_settings, snapshot)},
	{0, "no-pager", NULL, "do not page on a terminal", set_true,
	 offsetof(struct show_settings, screen.no_pager)},
	{0},
};

const struct command show_command = {
	.name = "show",
	.summary = "list what 'ktr start' has recorded so far",
	.usage = "[-s]",
	.description =
		"Prints the events that the kernel holds, in its own words. They stay in the\n"
		"buffer, and tracing goes on.",
	.examples = "ktr show | tail\tThe latest events.",
	.groups = (const struct flag_group[]){{"Options", show_flags}, {0}},
	.settings_size = sizeof(struct show_settings),
	.run = run_show,
};

static int run_pause(void *settings, const struct arguments *arguments, struct error *err)
{
	int was_on = expect_no_words("pause", arguments, err)
			     ? -1
			     : started_pause(&terminal_warnings, err);

	if (was_on < 0)
		return -1;
	say("%s\nNext: ktr show, ktr save, ktr resume or ktr stop",
	    was_on ? "paused; the kernel keeps what it holds" : "tracing was off already");
	return EXIT_DONE;
}

const struct command pause_command = {
	.name = "pause",
	.summary = "pause what 'ktr start' is recording",
	.usage = "",
	.description =
		"Turns tracing off, so that nothing overwrites what the kernel holds. The file\n"
		"will show the pause, and no report pairs events across it.",
	.examples = "ktr pause\tRight after the fault, and then look at leisure:\nktr show",
	.run = run_pause,
};

static int run_resume(void *settings, const struct arguments *arguments, struct error *err)
{
	int was_off = expect_no_words("resume", arguments, err)
			      ? -1
			      : started_resume(&terminal_warnings, err);

	if (was_off < 0)
		return -1;
	say("%s", was_off ? "the kernel is recording again" : "the recording was not paused");
	return EXIT_DONE;
}

const struct command resume_command = {
	.name = "resume",
	.summary = "let a paused 'ktr start' go on",
	.usage = "",
	.description =
		"Turns tracing on again, and keeps the events from before the pause. If a trigger\n"
		"turned it off, 'ktr save' must come first.",
	.examples = "ktr resume",
	.run = run_resume,
};
