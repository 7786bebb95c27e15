/* ktr top: an analysis's tables, made afresh for each period of a recording that keeps no file. */
#include "capture/members/choice.h"
#include "cli/record/flags.h"
#include "cli/top/board.h"
#include "cli/tui/console.h"
#include "cli/views.h"
#include "config.h"
#include "render/json.h"
#include "render/table.h"
#include "session/implied.h"
#include "session/live.h"

#define SHORTEST_PERIOD_NS (100 * NS_PER_MS)
#define LONGEST_PERIOD_NS (3600 * NS_PER_S)
#define GROWTH_LIMIT (64 << 20)
#define HIST "hist="

struct settings {
	struct recording_settings recording;
	struct view_settings views;
	struct screen_options screen;
	uint64_t period_ns;
	bool is_plain;
};

struct top {
	const struct settings *settings;
	struct registry registry;
	struct analysis analysis;
	struct stream stream;
	char subject[128];
	struct board board;
	struct console *console; /* NULL for plain tables */
	struct screen screen;
	uint64_t printed;
	struct error *err;
	bool has_failed;
};

static void print_json(struct outlet *outlet, const struct period *period, const struct table *only)
{
	struct buffer *out = &outlet->text;

	outlet->is_one_line = true;
	buffer_add_char(out, '{');
	json_unsigned(out, "start_ns", period->from);
	json_unsigned(out, "duration_ns", period->to - period->from);
	json_unsigned(out, "events", period->events);
	json_unsigned(out, "lost", period->lost);
	json_open(out, "tables", '{');
	array_each (section, &period->results.sections)
		array_each (table, &section->tables)
			if (!only || only == *table)
				render_table_json(outlet, *table);
	buffer_add_char(out, '}');
	json_open(out, "notes", '[');
	array_each (section, &period->results.sections)
		array_each (note, &section->notes)
			json_text(out, NULL, *note);
	buffer_add_char(out, ']');
	json_warnings(out, &period->results);
	buffer_add_text(out, "}\n");
}

/* Each view's main table and its notes: all of them every second would be too much to read. */
static void print_text(struct top *top, const struct period *period, const struct table *only)
{
	struct outlet *outlet = &top->screen.outlet;

	buffer_add_text(&outlet->text, top->printed++ ? "\n" : "");
	outlet_style(outlet, period->lost ? STYLE_ALERT : STYLE_PLAIN);
	describe_period(&outlet->text, top->subject, period);
	outlet_style(outlet, STYLE_PLAIN);
	buffer_add_char(&outlet->text, '\n');
	render_warnings_text(outlet, &period->results);
	array_each (section, &period->results.sections) {
		struct section part = {.notes = {section->notes.items, section->notes.count}};

		array_each (table, &section->tables) {
			if (only ? only == *table : table == section->tables.items) {
				part.tables.items = table;
				part.tables.count = 1;
				render_results_text(outlet, &(struct results){{&part, 1}});
			}
		}
	}
}

static bool print_period(struct top *top, const struct period *period)
{
	const char *name = top->settings->views.table;
	const struct table *only = name ? results_find_table(&period->results, name) : NULL;

	if (top->screen.outlet.format == OUTPUT_JSON)
		print_json(&top->screen.outlet, period, only);
	else
		print_text(top, period, only);
	return outlet_flush(&top->screen.outlet);
}

/* Finds the table of --table, and makes it the one that the screen starts with. */
static int find_first_table(struct top *top, const struct period *period)
{
	const struct view_settings *views = &top->settings->views;
	const struct table *wanted = NULL;

	if (!views->table || period->since_start > period->to - period->from)
		return 0;
	if (views_find_table(views, &period->results, &wanted, top->err))
		return -1;
	array_each (section, &period->results.sections) {
		array_each (table, &section->tables) {
			if (*table == wanted)
				return 0;
			board_page(&top->board)->table++;
		}
	}
	return 0;
}

/* Without ncurses it never has, which leaves the widgets out of a small build. */
static bool has_console(const struct top *top)
{
	return HAVE_NCURSES && top->console;
}

static void draw(struct top *top)
{
	struct canvas canvas = console_clear(top->console);

	board_draw(&top->board, &canvas);
	console_show(top->console, &canvas);
}

static bool take_period(void *context, struct period *period)
{
	struct top *top = context;
	bool goes_on = !(top->has_failed = find_first_table(top, period));

	if (goes_on && !has_console(top))
		goes_on = print_period(top, period);
	/* What stays on the screen is a whole period, rather than the stub at the end. */
	if (!goes_on || !has_console(top) || (period->is_last && top->board.shown)) {
		period_free(period);
		return goes_on;
	}
	board_take(&top->board, period);
	draw(top);
	return true;
}

static bool before_read(void *context)
{
	struct top *top = context;

	if (!has_console(top))
		return screen_flush(&top->screen);
	while (!top->board.has_quit) {
		int key = console_wait(top->console, top->stream.source->fd);

		if (key == CONSOLE_READY)
			return true;
		top->board.has_quit = key == CONSOLE_GONE;
		board_press(&top->board, key);
		draw(top);
	}
	return false;
}

static int follow(struct top *top, struct source *source, struct error *err)
{
	static const struct selection all;
	struct period_reader reader = {top->settings->period_ns, GROWTH_LIMIT, take_period,
				       before_read, top};

	if (!source || stream_open(&top->stream, source, &all, err))
		return -1;
	top->analysis.stream = &top->stream;
	return periods_run(&top->analysis, &reader, err) || top->has_failed ? -1 : 0;
}

static int record_and_follow(struct top *top, struct error *err)
{
	struct recording_use use = {.no_file = true,
				    .no_status_line = true,
				    .screen = top->console ? console_fd(top->console) : 0};
	AUTO(live_free) struct live *live = live_start(&top->settings->recording, &use, err);

	if (!live)
		return -1;
	int status = live_finish(live, follow(top, live_source(live), err), err);

	stream_close(&top->stream);
	return status;
}

static int run_top(struct top *top, struct error *err)
{
	const struct settings *settings = top->settings;
	struct screen_options options = {settings->screen.format, .no_pager = true};

	if (!board_init(&top->board, top->subject))
		return fail_memory(err);
	screen_open(&top->screen, &options);
	if (!settings->is_plain && options.format == OUTPUT_TEXT && console_is_possible() &&
	    console_open(&top->console, INTERRUPT_IS_SIGNAL, err))
		return screen_close(&top->screen, -1, err);
	if (has_console(top))
		draw(top);
	int status = record_and_follow(top, err);

	console_close(take(top->console));
	/* The full screen is gone, so leave its figures where they can be read. */
	if (status >= 0 && top->board.shown) {
		screen_open(&top->screen, &options);
		print_period(top, top->board.shown);
	}
	return screen_close(&top->screen, status, err);
}

static void top_free(struct top *top)
{
	console_close(top->console);
	board_free(&top->board);
	analysis_free(&top->analysis);
	registry_free(&top->registry);
}

static void name_subject(struct top *top, const struct plan *plan)
{
	if (plan_covers_machine(plan))
		snprintf(top->subject, sizeof(top->subject), "all tasks");
	else if (plan_names_tasks(plan))
		choice_describe(plan, top->subject, sizeof(top->subject));
	else
		snprintf(top->subject, sizeof(top->subject), "%s", basename(plan->command[0]));
}

static bool traces_calls(const struct plan *plan)
{
	return plan->tracer.name || plan->tracer.roots.count || plan->tracer.only.count ||
	       plan_has_probes(plan);
}

/* What is recorded decides what is shown. */
static int imply_views(struct settings *settings, struct error *err)
{
	struct plan *plan = &settings->recording.plan;
	struct view_settings *views = &settings->views;

	if (plan_is_empty(plan) && !views_are_asked(views) && !views->options.weight &&
	    !settings->recording.analyses.count && !settings->recording.plugin_files.count)
		plan->perf.profile_hz = DEFAULT_PROFILE_HZ;
	if ((plan_samples(plan) || views->options.weight) && add_text(&views->runs, "profile", err))
		return -1;
	array_each (name, &settings->recording.analyses)
		if (add_text(&views->runs, *name, err))
			return -1;
	array_each (path, &settings->recording.plugin_files)
		if (add_text(&views->plugin_files, *path, err))
			return -1;
	if (traces_calls(plan) && add_text(&views->runs, "functions", err))
		return -1;
	if (views_are_asked(views))
		return 0;
	return fail_usage(err,
			  "top has no table for these events\n"
			  "Add --hist START..END or --weight EVENT, or list them with ktr stream.");
}

static int imply_recording(struct settings *settings, const struct arguments *arguments,
			   struct error *err)
{
	struct recording_settings *recording = &settings->recording;

	array_each (view, &settings->views.runs)
		recording->has_no_default |=
			starts_with(*view, HIST) && !settings->views.options.weight;
	if (recording_settle(recording, arguments->words, arguments->whole, err))
		return -1;
	array_each (view, &settings->views.runs)
		if (starts_with(*view, HIST) &&
		    imply_histogram(recording, *view + strlen(HIST), err))
			return -1;
	return 0;
}

static int run(void *context, const struct arguments *arguments, struct error *err)
{
	struct settings *settings = context;
	struct recording_settings *recording = &settings->recording;
	CLEANUP(top_free)
	struct top top = {settings, .analysis.options = settings->views.options, .err = err};

	if (settings->screen.format == OUTPUT_CSV)
		return fail_usage(err,
				  "top prints many tables, and CSV holds one\nUse --format json.");
	if (!settings->period_ns)
		settings->period_ns = NS_PER_S;
	if (imply_views(settings, err) || imply_recording(settings, arguments, err) ||
	    views_choose(&settings->views, &top.registry, &top.analysis, err))
		return -1;
	if (recording->dry_run)
		return recording_run(recording, &(struct recording_use){.no_file = true}, err);
	recording->plan.output_to_stderr = settings->screen.format != OUTPUT_TEXT;
	name_subject(&top, &recording->plan);
	return run_top(&top, err);
}

static void free_settings(void *context)
{
	struct settings *settings = context;

	recording_settings_free(&settings->recording);
	views_free(&settings->views);
}

static int set_period(void *target, const char *value, struct error *err)
{
	const uint64_t *ns = target;

	if (set_duration(target, value, err))
		return -1;
	return *ns >= SHORTEST_PERIOD_NS && *ns <= LONGEST_PERIOD_NS
		       ? 0
		       : fail_usage(err, "must be from 100ms to 60m");
}

static int add_hist(void *runs, const char *span, struct error *err)
{
	CLEANUP(buffer_free) struct buffer run = {0};

	buffer_printf(&run, HIST "%s", span);
	return run.failed ? fail_memory(err) : add_text(runs, buffer_text(&run), err);
}

static const struct flag top_flags[] = {
	{0, "hist", "SPAN",
	 "also the table of a span or an EVENT.FIELD, as in 'ktr report'; its events are recorded",
	 add_hist, offsetof(struct settings, views.runs)},
	{0, "interval", "DURATION", "the length of a period (1s)", set_period,
	 offsetof(struct settings, period_ns)},
	{0, "plain", NULL, "print one period after another, as when not on a terminal", set_true,
	 offsetof(struct settings, is_plain)},
	{0},
};

const struct command top_command = {
	.name = "top",
	.summary = "the hottest functions, or any analysis, each second",
	.usage = "[WHAT] [WHO] [HOW] [[--] COMMAND...]",
	.description =
		"Records as 'ktr record' does, keeps no file, and shows the tables of 'ktr report'\n"
		"for the last second. With no WHAT, those of --profile. Keys: arrows choose a row\n"
		"and the column to sort by, r reverses, Enter opens a row's callers, Esc goes\n"
		"back, Tab shows the next table, / filters, p pauses, q quits.",
	.examples =
		"ktr top\tThe hottest functions of the machine.\n"
		"ktr top --syscalls -P 1234\tOne process's system calls.\n"
		"ktr top --sched --interval 10s -d 60m >sched.log\tAn hour of tables, in a file.",
	.groups =
		(const struct flag_group[]){
			WHAT_GROUPS(0),
			WHO_AND_HOW_GROUPS(0),
			{"The tables", top_flags},
			{NULL, shaping_flags, offsetof(struct settings, views)},
			{NULL, screen_flags, offsetof(struct settings, screen)},
			{0},
		},
	.first_word_ends_options = true,
	.settings_size = sizeof(struct settings),
	.run = run,
	.free_settings = free_settings,
};
