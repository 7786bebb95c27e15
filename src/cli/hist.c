/* ktr hist: histograms that the kernel keeps, shown at the end or every so often. */
#include "capture/setup/setup.h"
#include "cli/record/flags.h"
#include "cli/views.h"
#include "hist/summing.h"
#include "render/json.h"
#include "render/table.h"
#include "session/implied.h"
#include "session/terminal.h"

#define SHORTEST_INTERVAL_NS (100 * NS_PER_MS)

struct settings {
	struct recording_settings recording;
	struct hist_request request;
	struct view_settings views;
	struct screen_options screen;
	uint64_t interval_ns;
};

struct shower {
	const struct settings *settings;
	struct screen screen;
	uint64_t shown;
};

static void show_json(struct outlet *outlet, const struct hist_reading *reading,
		      const struct results *results, const struct table *only)
{
	struct buffer *out = &outlet->text;

	buffer_add_char(out, '{');
	json_unsigned(out, "elapsed_ns", reading->elapsed_ns);
	json_unsigned(out, "dropped", reading->dropped);
	json_cell(out, "unpaired", KTR_COUNT,
		  &(struct cell){!reading->knows_unpaired, .number = reading->unpaired});
	json_open(out, "tables", '{');
	array_each (table, &reading->section.tables)
		if (!only || only == *table)
			render_table_json(outlet, *table);
	buffer_add_char(out, '}');
	json_open(out, "notes", '[');
	array_each (note, &reading->section.notes)
		json_text(out, NULL, *note);
	buffer_add_char(out, ']');
	json_warnings(out, results);
	buffer_add_text(out, "}\n");
}

static int shape(const struct view_settings *views, struct section *section, struct error *err)
{
	const struct analysis_options *options = &views->options;
	struct table *sorted = section->tables.items[0];

	array_each (table, &section->tables)
		if (views->table && !strcmp((*table)->name, views->table))
			sorted = *table;
	int column = options->sort ? table_find_column(sorted, options->sort) : 0;

	if (column < 0)
		return fail_usage(err, "--sort: the table %s has no column '%s'", sorted->name,
				  options->sort);
	if (options->sort)
		table_sort(sorted, (size_t)column, false);
	array_each (table, &section->tables)
		if (options->top && !(*table)->has_fixed_limit)
			(*table)->limit = (*table)->text_limit = options->top;
	return 0;
}

static void render(struct shower *shower, const struct hist_reading *reading,
		   const struct results *results, const struct table *only)
{
	struct outlet *outlet = &shower->screen.outlet;

	if (outlet->format == OUTPUT_JSON) {
		outlet->is_one_line = shower->settings->interval_ns;
		show_json(outlet, reading, results, only);
		return;
	}
	if (shower->settings->interval_ns)
		buffer_printf(&outlet->text, "%sThe first %s\n", shower->shown++ ? "\n" : "",
			      show_duration(reading->elapsed_ns).text);
	if (outlet->format == OUTPUT_CSV)
		render_table_csv(outlet, only ?: reading->section.tables.items[0]);
	else if (only)
		render_table_text(outlet, only, false);
	else
		render_results_text(outlet, results);
	outlet_flush(outlet);
	array_each (note, &reading->section.notes)
		if (outlet->format == OUTPUT_CSV || only)
			say("%s", *note);
}

/* With `is_trial`, only checks --sort and --table. */
static int show(struct shower *shower, struct hist_reading *reading, bool is_trial,
		struct error *err)
{
	const struct view_settings *views = &shower->settings->views;
	struct results results = {{&reading->section, 1},
				  {reading->warnings.items, reading->warnings.count}};
	const struct table *only = NULL;

	if (shape(views, &reading->section, err) || views_find_table(views, &results, &only, err))
		return -1;
	if (is_trial)
		return 0;
	clear_status();
	render(shower, reading, &results, only);
	array_each (warning, &results.warnings)
		say("warning: %s", *warning);
	return 0;
}

static int show_now(struct shower *shower, struct summing *summing, bool is_trial,
		    struct error *err)
{
	CLEANUP(hist_reading_free) struct hist_reading reading = {.arena.err = err};

	return summing_read(summing, &reading) ? -1 : show(shower, &reading, is_trial, err);
}

/* A mistake in a flag is found now, and not after days. */
static int follow(struct shower *shower, struct summing *summing, struct error *err)
{
	const struct settings *settings = shower->settings;
	uint64_t interval = settings->interval_ns;

	if (((settings->views.table || settings->views.options.sort) &&
	     show_now(shower, summing, true, err)) ||
	    summing_begin(summing, err))
		return -1;
	if (!settings->recording.plan.command)
		show_status("the kernel is summing up (Ctrl-C ends it)");
	for (;;) {
		int is_over = summing_wait(summing, interval, err);

		if (is_over)
			return is_over < 0 ? -1 : 0;
		if (show_now(shower, summing, false, err))
			return -1;
		if (!screen_flush(&shower->screen))
			signals_request_stop();
	}
}

static int sum_up(struct shower *shower, struct error *err)
{
	CLEANUP(hist_reading_free) struct hist_reading reading = {.arena.err = err};
	const struct settings *settings = shower->settings;
	struct summing *summing = summing_open(&settings->recording.plan, &settings->request,
					       &terminal_warnings, err);

	if (!summing)
		return -1;
	bool failed = follow(shower, summing, err) || summing_read(summing, &reading);
	int status = summing_close(summing);

	/* The kernel is restored, so Ctrl-C may end a ktr whose reader is stuck. */
	signals_unblock();
	return failed || show(shower, &reading, false, err) ? -1 : status;
}

static int settle_span(struct recording_settings *recording, char *span, struct error *err)
{
	struct plan *plan = &recording->plan;

	if (registry_fill(&recording->registry, &terminal_warnings, err) ||
	    registry_check_span(&recording->registry, span, err) || hist_check_span(span, err))
		return -1;
	if (hist_needs_machine(span) && plan_names_tasks(plan))
		return fail_usage(err,
				  "%s cannot be narrowed by %s, as it ends outside any task\n"
				  "Use -a, and tell the tasks apart with --by comm.",
				  span, plan_naming_flag(plan));
	plan->all_tasks |= hist_needs_machine(span);
	return !strcmp(span, "call") || starts_with(span, "call:")
		       ? imply_span(recording, span, err)
		       : 0;
}

static int run(void *context, const struct arguments *arguments, struct error *err)
{
	struct settings *settings = context;
	struct recording_settings *recording = &settings->recording;
	struct hist_request *request = &settings->request;
	struct shower shower = {settings};
	AUTO(free) char *subject = arguments->count ? strdup(arguments->words[0]) : NULL;

	if (!subject)
		return fail_usage(
			err,
			"hist needs a SPAN, an EVENT.FIELD or a SELECT statement\n"
			"Try: ktr hist runqueue -d 10s\nFor a recording, use 'ktr report --hist SPAN', or --tree for its call stacks.");
	if (settings->interval_ns && settings->screen.format == OUTPUT_CSV)
		return fail_usage(err, "--interval prints many tables, and CSV holds one\n"
				       "Use --format json.");
	if (request->filter && !hist_is_field(subject))
		return fail_usage(err,
				  "-f is for an EVENT.FIELD\nA span has its filters within, as in "
				  "'START(FILTER)..END', and a statement after WHERE.");
	request->subject = subject;
	request->size = request->size ?: DEFAULT_HIST_SIZE;
	request->has_own_probes = plan_has_probes(&recording->plan);
	recording->has_no_default = true;
	if (recording_settle(recording, arguments->words + 1, arguments->whole, err) ||
	    (!hist_is_statement(subject) && !hist_is_field(subject) &&
	     settle_span(recording, subject, err)))
		return -1;
	recording->plan.buffer_bytes = IDLE_BUFFER_SIZE;
	recording->plan.output_to_stderr = settings->screen.format != OUTPUT_TEXT;
	screen_open(&shower.screen,
		    &(struct screen_options){settings->screen.format, .no_pager = true});
	return screen_close(&shower.screen, sum_up(&shower, err), err);
}

static void free_settings(void *context)
{
	struct settings *settings = context;

	recording_settings_free(&settings->recording);
}

static int set_interval(void *target, const char *value, struct error *err)
{
	if (set_duration(target, value, err))
		return -1;
	return *(uint64_t *)target >= SHORTEST_INTERVAL_NS
		       ? 0
		       : fail_usage(err, "must be at least 100ms");
}

static int set_size(void *target, const char *value, struct error *err)
{
	uint64_t *size = target, asked;

	if (parse_count(value, LARGEST_HIST_SIZE, &asked, err))
		return -1;
	for (*size = SMALLEST_HIST_SIZE; *size < asked;)
		*size *= 2;
	return 0;
}

#define AT(member) offsetof(struct settings, member)

static const struct flag subject_flags[] = {
	{0, "by", "KEY,...", "group by pid, tgid, comm, cpu, or an event's field", set_text,
	 AT(request.by)},
	{'f', "filter", "FILTER", "a kernel filter for an EVENT.FIELD: 'bytes > 4096'", set_text,
	 AT(request.filter)},
	{0, "kprobe", "PROBE", "a kernel function whose calls or arguments the subject names",
	 add_text, AT(recording.plan.probes.kprobes)},
	{0, "uprobe", "PROBE", "the same, of a program: './bin:func', 'libc:malloc(size:u64)'",
	 add_text, AT(recording.plan.probes.uprobes)},
	{0},
};

static const struct flag limit_flags[] = {
	{'d', "duration", "DURATION", "end after this long: 500ms, 10s, 2m", set_limit,
	 AT(recording.plan.duration_ns)},
	{0, "size", "N", "the entries of each of the kernel's tables, up to 131072 (32768)",
	 set_size, AT(request.size)},
	{0, "user", "USER", "run COMMAND as this user", set_text, AT(recording.plan.user)},
	{0, "force", NULL, "place a probe that ktr cannot show to be safe", set_true,
	 AT(recording.plan.probes.force)},
	{0},
};

static const struct flag table_flags[] = {
	{0, "interval", "DURATION", "also print the sums so far, this often", set_interval,
	 AT(interval_ns)},
	{0, "sort", "COLUMN",
	 "sort the main table, or that of --table, by a column named as in JSON", set_text,
	 AT(views.options.sort)},
	{0, "top", "N", "show this many rows of each table", set_count, AT(views.options.top)},
	{0, "table", "NAME", "only this table; CSV otherwise has the main one", set_text,
	 AT(views.table)},
	{0},
};

const struct command hist_command = {
	.name = "hist",
	.summary = "a latency histogram that the kernel keeps, with no recording",
	.usage = "SPAN [--by KEY] [WHO] [[--] COMMAND...]",
	.description =
		"Has the kernel sum a span up by itself, until COMMAND ends, -d runs out or you\n"
		"press Ctrl-C. No event is streamed, so it can run for days. SPAN is wakeup,\n"
		"runqueue, offcpu, syscall[:NAME], io[:DEVICE], irq[:NAME], call:FUNC or\n"
		"START..END[@FIELD[=FIELD]]. In its place may stand a number, as EVENT.FIELD, or\n"
		"a statement of 'trace-cmd sqlhist'. The exit status is COMMAND's.",
	.examples =
		"ktr hist runqueue --by comm -d 10s\tHow long each program waits for a CPU.\n"
		"ktr hist io --interval 60s\tEach disk's latency, printed once a minute.\n"
		"ktr hist call:vfs_read -P 1234\tHow long a kernel function takes one process.\n"
		"ktr hist block_rq_issue.bytes --by comm\tThe sizes of requests.\n"
		"ktr hist 'SELECT comm FROM sched_waking'\tWho is woken, and how often.",
	.groups =
		(const struct flag_group[]){
			{"What", subject_flags},
			{"Who", who_flags, AT(recording)},
			{NULL, service_flags, AT(recording)},
			{"How", limit_flags},
			{"Output", table_flags},
			{NULL, screen_flags, AT(screen)},
			{0},
		},
	.first_word_ends_options = true,
	.has_subject = true,
	.settings_size = sizeof(struct settings),
	.run = run,
	.free_settings = free_settings,
};
