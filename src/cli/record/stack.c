/* ktr stack: the deepest kernel stack as a table. */
#include "capture/stack_tracer.h"
#include "cli/record/commands.h"
#include "cli/record/flags.h"
#include "cli/screen.h"
#include "render/json.h"
#include "render/table.h"
#include "session/terminal.h"

struct settings {
	struct plan plan;
	struct screen_options screen;
	bool starts, stops, resets;
};

static const struct ktr_column columns[] = {
	{"depth_bytes", "DEPTH", KTR_COUNT},
	{"size_bytes", "SIZE", KTR_COUNT},
	{"function", "FUNCTION", KTR_TEXT},
};

/* From a line like "  3)     4328      48   vfs_read+0x9/0x360". */
static void add_frame(struct arena *arena, struct table *table, const char *line)
{
	char *at;

	strtoul(line, &at, 10);
	if (*at != ')')
		return;
	struct cell *cells = arena_alloc(arena, COUNT_OF(columns) * sizeof(*cells));

	cells[0] = (struct cell){.number = strtoull(at + 1, &at, 10)};
	cells[1] = (struct cell){.number = strtoull(at, &at, 10)};
	at += strspn(at, " ");
	cells[2] = (struct cell){.text = arena_format(arena, "%.*s", (int)strcspn(at, "\n"), at)};
	arena_push(arena, &table->rows)->cells = cells;
}

static int make_table(struct arena *arena, struct bytes text, struct table *table)
{
	if (setjmp(arena->escape))
		return -1;
	for (size_t i = 0; i < COUNT_OF(columns); i++)
		*arena_push(arena, &table->columns) = columns[i];
	for (struct bytes rest = text, line; bytes_next_line(&rest, &line);)
		add_frame(arena, table, line.data);
	return 0;
}

static int show(const struct settings *settings, const char *text, int status, struct error *err)
{
	CLEANUP(arena_free) struct arena arena = {.err = err};
	struct table stack = {"stack", "The deepest kernel stack, in bytes, innermost frame first"};
	struct table *table = &stack;
	struct screen screen;

	if (make_table(&arena, bytes_of(text), table))
		return -1;
	screen_open(&screen, &settings->screen);
	if (screen.outlet.format == OUTPUT_JSON) {
		json_open(&screen.outlet.text, NULL, '{');
		json_open(&screen.outlet.text, "tables", '{');
		render_table_json(&screen.outlet, table);
		buffer_add_text(&screen.outlet.text, "}}\n");
	} else if (screen.outlet.format == OUTPUT_CSV) {
		render_table_csv(&screen.outlet, table);
	} else {
		render_results_text(
			&screen.outlet,
			&(struct results){{&(struct section){.tables = {&table, 1}}, 1}});
	}
	return screen_close(&screen, status, err);
}

static int measure(struct settings *settings, struct error *err)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	struct plan *plan = &settings->plan;

	if (settings->starts || settings->stops || settings->resets)
		return fail_usage(err, "--start, --stop and --reset take no COMMAND, -d or -l");
	plan->output_to_stderr = settings->screen.format != OUTPUT_TEXT;
	if (plan_place(plan, false, err))
		return -1;
	if (!plan->command && !plan->duration_ns)
		show_status("measuring (Ctrl-C ends it)");
	int status = stack_tracer_run(plan, &text, &terminal_warnings, err);

	if (status >= 0 && !text.size)
		say("none of those functions was called");
	return status < 0 ? -1 : show(settings, buffer_text(&text), status, err);
}

static int run(void *context, const struct arguments *arguments, struct error *err)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	struct settings *settings = context;
	struct plan *plan = &settings->plan;

	plan->command = arguments->count ? arguments->words : NULL;
	if (plan->command || plan->duration_ns || plan->tracer.only.count)
		return measure(settings, err);
	if (settings->starts && settings->stops)
		return fail_usage(err, "give one of --start and --stop");
	if ((settings->stops && stack_tracer_switch(false, err)) || stack_tracer_read(&text, err) ||
	    (settings->resets && stack_tracer_reset(err)) ||
	    (settings->starts && stack_tracer_switch(true, err)))
		return -1;
	if (settings->starts)
		say("the stack tracer is on, and slows every kernel call until 'ktr stack --stop'");
	if (settings->starts || (settings->resets && !settings->stops) ||
	    (settings->stops && !text.size))
		return EXIT_DONE;
	if (!text.size)
		return fail(err, "the stack tracer has found nothing yet\n"
				 "Try: ktr stack COMMAND, ktr stack -d 10s, or ktr stack --start");
	return show(settings, buffer_text(&text), EXIT_DONE, err);
}

static void free_settings(void *settings)
{
	plan_free(&((struct settings *)settings)->plan);
}

#define AT(member) offsetof(struct settings, member)

static const struct flag flags[] = {
	{'d', "duration", "DURATION", "end after this long: 500ms, 10s, 2m", set_limit,
	 AT(plan.duration_ns)},
	{'l', "only", "FUNC", "look at the stack only in these functions, which costs less",
	 add_text, AT(plan.tracer.only)},
	{0, "start", NULL, "turn the stack tracer on, and leave it so", set_true, AT(starts)},
	{0, "stop", NULL, "turn it off, and show what it has found", set_true, AT(stops)},
	{0, "reset", NULL, "make it forget the deepest stack so far", set_true, AT(resets)},
	{0},
};

const struct command stack_command = {
	.name = "stack",
	.summary = "find the deepest kernel stack, with the size of each frame",
	.usage = "[-d DURATION] [-l FUNC] [[--] COMMAND...]",
	.description =
		"Runs the kernel's stack tracer on the whole machine until COMMAND ends or -d runs\n"
		"out, and restores it. With no option, shows what that tracer holds now.",
	.examples = "ktr stack sync\tHow near writeback comes to overflowing a kernel stack.\n"
		    "ktr stack --start\tThen, at any later time:\n"
		    "ktr stack --stop --reset",
	.groups = (const struct flag_group[]){{"Options", flags},
					      {NULL, screen_flags, AT(screen)},
					      {0}},
	.first_word_ends_options = true,
	.settings_size = sizeof(struct settings),
	.run = run,
	.free_settings = free_settings,
};
