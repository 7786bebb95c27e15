#include "views/why/why.h"

#include "cli/views.h"
#include "session/terminal.h"

struct settings {
	struct input input;
	struct screen_options screen;
	struct view_settings views;
	struct why_question question;
	struct registry registry;
};

#define AT(member) offsetof(struct settings, member)

static const struct flag why_flags[] = {
	{0, "top", "N", "explain the N longest spans (1)", set_count, AT(question.count)},
	{0, "at", "TIME", "explain the span that starts, or is under way, at this time", set_moment,
	 AT(question.at)},
	{0, "min", "DURATION", "leave out shorter spans", set_duration, AT(question.min_ns)},
	{0, "depth", "N", "follow this many wakers in a row (6)", set_count, AT(question.depth)},
	{0, "stacks", NULL, "show the stack of each wait, and keep different ones apart", set_true,
	 AT(question.stacks)},
	{0, "table", "NAME", "only this table: causes, span or contrast", set_text,
	 AT(views.table)},
	{0, "plugin", "FILE.so", "load a plugin that makes the span", add_text,
	 AT(views.plugin_files)},
	{0},
};

/* A lone word is the FILE of an incident, unless it is a SPAN. */
static int take_span(struct settings *settings, struct arguments *arguments, struct error *err)
{
	if (!arguments->count)
		return 0;
	const char *word = arguments->words[0];
	bool may_be_file = arguments->count == 1 && !settings->input.path;

	if (may_be_file && (!strcmp(word, "-") || (strpbrk(word, "./") && !access(word, F_OK))))
		return 0;
	if (strcmp(word, WHY_THREAD) != 0 && registry_check_span(&settings->registry, word, err)) {
		if (arguments->count == 2 && !access(word, F_OK))
			return fail_usage(err, "the span comes before the file\nRun: ktr why %s %s",
					  arguments->words[1], word);
		return may_be_file && (strpbrk(word, "./") || !access(word, F_OK)) ? 0 : -1;
	}
	settings->question.span = word;
	arguments->words++;
	arguments->count--;
	return 0;
}

static int run(void *state, const struct arguments *arguments, struct error *err)
{
	struct settings *settings = state;
	struct arguments rest = *arguments;

	settings->question.registry = &settings->registry;
	if (registry_fill_with(&settings->registry, &settings->views.plugin_files,
			       &terminal_warnings, err) ||
	    take_span(settings, &rest, err))
		return -1;
	AUTO(source_close)
	struct source *source = input_open(&settings->input, &rest, SOURCE_REWINDABLE, err);
	CLEANUP(why_free)
	struct why why = {settings->question, input_show_progress, &settings->input};

	why.question.selection = &settings->input.selection;
	why.question.table_for_each =
		settings->screen.format == OUTPUT_TEXT && !settings->views.table;
	/* From there, the browser goes on to the events around each span. */
	why.question.keeps_span_table = arguments->relay;
	if (!source || why_answer(&why, source, err))
		return -1;
	return views_show_answer(&settings->views, &why.analysis, &settings->input,
				 &settings->screen, err);
}

static void free_settings(void *state)
{
	struct settings *settings = state;

	input_free(&settings->input);
	views_free(&settings->views);
	registry_free(&settings->registry);
}

const struct command why_command = {
	.name = "why",
	.summary = "explain why the longest span took so long",
	.usage = "[SPAN] [FILE] [OPTION...]",
	.description =
		"Splits a span's time into running, interrupts, waiting for a CPU and blocked, says\n"
		"behind whom or on what, and follows whoever ended each wait. Then compares the\n"
		"slowest 1% of such spans with typical ones. 'ktr record --why' records what it needs.\n"
		"\n"
		"SPAN is call[:FUNC], wakeup, runqueue, offcpu, syscall[:NAME], lock[:NAME], io,\n"
		"irq[:NAME], mark[:NAME], file[:PATH], connect[:ADDRESS], accept[:ADDRESS],\n"
		"timer, timerlat, work, work_delay, timer_run, timer_late, reclaim, compaction,\n"
		"START..END[@FIELD[=FIELD]], or thread: the interval of --pid from\n"
		"--from to --to. With none, FILE is an incident of 'ktr record --when'.",
	.examples =
		"ktr why call:handle_request\tExplain the slowest call.\n"
		"ktr why wakeup --comm nginx --top 3\tExplain one program's three worst wakeups.\n"
		"ktr why thread --pid 812 --from +2s --to +3s\tExplain one second of a thread.",
	.groups =
		(const struct flag_group[]){
			{"Explain", why_flags},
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
