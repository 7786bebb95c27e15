/* ktr browse: the results of report, why and whatif on a full screen, each leading to the next. */
#include "base/io.h"
#include "cli/browse/browser.h"
#include "cli/tui/console.h"
#include "cli/views.h"
#include "config.h"
#include "session/terminal.h"

#define INSTEAD "'ktr report --summary' prints what it would open on."

struct settings {
	struct input input;
	struct view_settings views;
};

/* As if the user had typed `ktr report`. */
static void make_first_command(const struct settings *settings, const struct arguments *arguments,
			       bool names_file, struct words *words)
{
	const struct view_settings *views = &settings->views;

	words_add(words, "ktr", "report", names_file ? NULL : settings->input.path, NULL);
	words_add_arguments(words, arguments->whole + 2);
	if (!views->runs.count && !views->graph && !views->summary)
		words_add(words, "--summary", NULL);
}

/* There is then nothing to go on from, and the mistake is best corrected in the shell. */
static bool has_failed_to_start(const struct browser *browser)
{
	const struct page *first = browser->pages.items[0];

	return browser->pages.count == 1 && !first->panes.count && first->status &&
	       first->status != EXIT_PARTIAL;
}

static void converse(struct browser *browser, struct console *console)
{
	while (!browser->has_quit && !has_failed_to_start(browser)) {
		struct canvas canvas = console_clear(console);

		browser_draw(browser, &canvas);
		console_show(console, &canvas);
		int key = console_wait(console, page_awaits(browser_page(browser)));

		if (key == CONSOLE_READY)
			page_work(browser_page(browser));
		else if (key == CONSOLE_GONE)
			browser->has_quit = true;
		else if (key != CONSOLE_CHANGED)
			browser_press(browser, key);
	}
}

/* The screen is gone by now, so it leaves the way back to its last view. */
static int take_leave(const struct browser *browser)
{
	struct page *first = browser->pages.items[0];
	CLEANUP(words_free) struct words words = {0};
	CLEANUP(buffer_free) struct buffer line = {0};

	if (has_failed_to_start(browser)) {
		say("%s", buffer_text(&first->messages));
		return first->status;
	}
	page_command(browser_page(browser), &words);
	words_quote(&words, &line);
	buffer_add_char(&line, '\n');
	write_all(STDOUT_FILENO, line.data, line.size);
	return first->status;
}

static int browse(struct browser *browser, struct words *first, struct error *err)
{
	struct console *console = NULL;
	int result = console_open(&console, INTERRUPT_IS_KEY, err);

	if (!result && !console)
		result = fail(err,
			      "the kind of this terminal is unknown\nSet TERM, as in TERM=xterm.");
	if (!result && !(result = browser_start(browser, first, err)))
		converse(browser, console);
	console_close(console);
	return result ? -1 : take_leave(browser);
}

static int run(void *state, const struct arguments *arguments, struct error *err)
{
	struct settings *settings = state;
	struct input *input = &settings->input;
	bool names_file = arguments->count || input->path;

	if (!HAVE_NCURSES)
		return fail(err,
			    "this ktr was built without ncurses, which browse needs\n" INSTEAD);
	if (!is_terminal(STDOUT_FILENO))
		return fail(err, "browse needs a terminal\n" INSTEAD);
	AUTO(source_close)
	struct source *source = input_open(input, arguments, SOURCE_REWINDABLE, err);
	CLEANUP(browser_free)
	struct browser browser = {input, source, terminal_width(STDOUT_FILENO)};
	CLEANUP(words_free) struct words first = {0};
	CLEANUP(buffer_free) struct buffer path = {0};

	if (!source)
		return -1;
	/* Later commands have it among their options. */
	buffer_printf(&path, "%s%s",
		      *input->path == '-' && input->path[1] && arguments->count ? "./" : "",
		      input->path);
	input->path = buffer_text(&path);
	make_first_command(settings, arguments, names_file, &first);
	return browse(&browser, &first, err);
}

static void free_settings(void *state)
{
	struct settings *settings = state;

	input_free(&settings->input);
	views_free(&settings->views);
}

const struct command browse_command = {
	.name = "browse",
	.summary = "explore a trace on a full screen",
	.usage = "[FILE] [VIEW...] [OPTION...]",
	.description =
		"Opens on the summary, or on VIEW. Tables sort and filter, and trees and the call\n"
		"graph fold. A function leads to its callers and source, and a slow span to 'why'\n"
		"and to the events around it. The top line is the command that prints the view.\n"
		"Keys: Enter goes deeper, Esc goes back, v lists the views, : edits the command,\n"
		"? lists the other keys, and q quits.",
	.examples = "ktr browse\tExplore trace.ktr.\n"
		    "ktr browse --graph --min 100us\tStart in the graph of the longer calls.\n"
		    "ssh host cat trace.ktr | ktr browse -\tExplore a trace from a pipe.",
	.groups =
		(const struct flag_group[]){
			{"Start with", view_flags, offsetof(struct settings, views)},
			{"Select", select_flags, offsetof(struct settings, input)},
			{"Shape a view", shaping_flags, offsetof(struct settings, views)},
			{"Input", input_flags, offsetof(struct settings, input)},
			{NULL, strict_flags, offsetof(struct settings, input)},
			{0},
		},
	.settings_size = sizeof(struct settings),
	.run = run,
	.free_settings = free_settings,
};
