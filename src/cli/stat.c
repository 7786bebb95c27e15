/* ktr stat: counters as a table. */
#include "cli/record/flags.h"
#include "cli/screen.h"
#include "counters/counting.h"
#include "render/json.h"
#include "render/table.h"
#include "session/terminal.h"

struct settings {
	struct recording_settings recording;
	struct strings names;
	struct screen_options screen;
};

static const struct ktr_column columns[] = {
	{"name", "COUNTER", KTR_TEXT},
	{"count", "COUNT", KTR_COUNT},
	{"unit", "", KTR_TEXT},
	{"per_s", "PER SECOND", KTR_COUNT, KTR_WIDE},
	{"remark", "", KTR_TEXT},
	{"state", "", KTR_TEXT, KTR_HIDDEN},
	{"ratio", "", KTR_REAL, KTR_HIDDEN},
	{"ratio_name", "", KTR_TEXT, KTR_HIDDEN},
	{"user_only", "", KTR_FLAG, KTR_HIDDEN},
	{"raw_count", "", KTR_COUNT, KTR_HIDDEN},
	{"enabled_ns", "", KTR_DURATION, KTR_HIDDEN},
	{"running_ns", "", KTR_DURATION, KTR_HIDDEN},
};

enum outcome {
	COUNTED,
	PARTIAL,
	SCALED,
	NOT_COUNTED,
	UNSUPPORTED,
	FORBIDDEN,
	OUTCOMES
};

static const struct {
	const char *state, *remark, *note;
} outcomes[OUTCOMES] = {
	[COUNTED] = {"counted"},
	[PARTIAL] = {"partial"},
	[SCALED] = {"scaled", NULL,
		    "Scaled counts are estimates: the hardware has too few counters, so they took "
		    "turns. Name fewer with -e for exact ones."},
	[NOT_COUNTED] =
		{"not_counted", "never had its turn",
		 "Some counters never got the hardware. Count for longer, or name fewer with -e."},
	[UNSUPPORTED] =
		{"unsupported", "not on this machine",
		 "This machine lacks some of these counters, as virtual machines often do."},
	[FORBIDDEN] = {"forbidden", "not permitted",
		       "What happens in the kernel is counted only for root, or with "
		       "kernel.perf_event_paranoid of 1 or less."},
};

static const char *const gap_causes[GAP_CAUSES] = {
	[GAP_CPU] = "A CPU that came online",
	[GAP_EXEC] = "A set-user-id program, whose counters the kernel removes,",
	[GAP_BIRTH] = "Threads kept being born while ktr attached, so some may not be counted.",
	[GAP_UNSEEN] =
		"Too many tasks came and went to tell whether a set-user-id program went uncounted.",
};

static const char *explain_gaps(struct arena *arena, enum count_gap_cause cause,
				const struct count_gaps *gaps)
{
	if (cause == GAP_BIRTH || cause == GAP_UNSEEN)
		return gap_causes[cause];
	if (gaps->unmended)
		return arena_format(arena, "%s could not be counted, %s time%s. That takes root.",
				    gap_causes[cause], show_count(gaps->unmended).text,
				    plural(gaps->unmended));
	return arena_format(arena, "%s went uncounted %s time%s, for at most %s in all.",
			    gap_causes[cause], show_count(gaps->times).text, plural(gaps->times),
			    show_duration(gaps->total_ns).text);
}

static bool may_be_low(const struct counting *counting, const struct count *count)
{
	for (size_t cause = 0; cause < GAP_CAUSES; cause++)
		if (counting->gaps[cause].times)
			return true;
	return count->fires_elsewhere;
}

static enum outcome outcome_of(const struct counting *counting, const struct count *count)
{
	if (count->state != COUNT_OPEN)
		return count->state == COUNT_UNSUPPORTED ? UNSUPPORTED : FORBIDDEN;
	if (count->sum.running_ns == count->sum.enabled_ns)
		return may_be_low(counting, count) ? PARTIAL : COUNTED;
	return count->sum.running_ns ? SCALED : NOT_COUNTED;
}

static const char *join_remarks(struct arena *arena, const char *first, const char *second)
{
	return *first ? arena_format(arena, "%s, %s", first, second) : second;
}

static const char *remark_on(struct arena *arena, const struct counting *counting,
			     const struct count *count, const struct count_ratio *ratio)
{
	enum outcome outcome = outcome_of(counting, count);
	const char *text =
		ratio->name ? arena_format(arena, "%.2f%s", ratio->value, ratio->wording) : "";

	if (outcomes[outcome].remark)
		return outcomes[outcome].remark;
	if (may_be_low(counting, count))
		text = join_remarks(arena, text, "may be too low");
	if (outcome == SCALED)
		text = join_remarks(arena, text,
				    arena_format(arena, "scaled from %.1f%%",
						 100 * (double)count->sum.running_ns /
							 (double)count->sum.enabled_ns));
	return count->is_user_only ? join_remarks(arena, text, "user space only") : text;
}

static void add_row(struct arena *arena, struct table *table, const struct counting *counting,
		    const struct count *count)
{
	struct count_ratio ratio = {0};
	uint64_t estimate = 0;
	bool is_known = count_estimate(count, &estimate), is_open = count->state == COUNT_OPEN;
	bool has_ratio = count_ratio(counting, count, &ratio);
	double per_second = (double)estimate * NS_PER_S / (double)MAX(counting->elapsed_ns, 1);
	const struct cell cells[COUNT_OF(columns)] = {
		{.text = count->name},
		{!is_known, .number = estimate},
		{.text = count->is_time ? "ns" : ""},
		{!is_known || count->is_time, .number = (uint64_t)(per_second + 0.5)},
		{.text = remark_on(arena, counting, count, &ratio)},
		{.text = outcomes[outcome_of(counting, count)].state},
		{!has_ratio, .real = ratio.value},
		{!has_ratio, .text = ratio.name},
		{!is_open, .number = count->is_user_only},
		{!is_open, .number = count->sum.value},
		{!is_open, .number = count->sum.enabled_ns},
		{!is_open, .number = count->sum.running_ns},
	};

	arena_push(arena, &table->rows)->cells =
		memcpy(arena_alloc(arena, sizeof(cells)), cells, sizeof(cells));
}

static const char *name_subject(struct arena *arena, const struct plan *plan)
{
	if (plan_covers_machine(plan))
		return plan->cpus.count ? arena_format(arena, "%zu CPU%s", plan->cpus.count,
						       plural(plan->cpus.count))
					: "the whole machine";
	if (plan->pids.count > 1)
		return arena_format(arena, "%zu processes", plan->pids.count);
	return plan->pids.count ? arena_format(arena, "process %u", plan->pids.items[0])
				: plan->command[0];
}

static int make_section(struct arena *arena, const struct counting *counting,
			const struct plan *plan, struct section *section)
{
	if (setjmp(arena->escape))
		return -1;
	struct table *table = *arena_push(arena, &section->tables) = arena_new(arena, struct table);
	bool occurs[OUTCOMES] = {0}, any_elsewhere = false;

	table->name = "counters";
	table->title = arena_format(arena, "Counters of %s, over %s", name_subject(arena, plan),
				    show_duration(counting->elapsed_ns).text);
	for (size_t i = 0; i < COUNT_OF(columns); i++)
		*arena_push(arena, &table->columns) = columns[i];
	array_each (count, &counting->counts) {
		add_row(arena, table, counting, count);
		occurs[outcome_of(counting, count)] = true;
		occurs[FORBIDDEN] |= count->is_user_only && count->state == COUNT_OPEN;
		any_elsewhere |= count->fires_elsewhere;
	}
	if (any_elsewhere)
		*arena_push(arena, &section->notes) =
			"Some of these events can fire in an interrupt or another task, where the kernel "
			"counts them only for the whole machine: add -a.";
	for (enum count_gap_cause cause = 0; cause < GAP_CAUSES; cause++)
		if (counting->gaps[cause].times)
			*arena_push(arena, &section->notes) =
				explain_gaps(arena, cause, &counting->gaps[cause]);
	for (size_t i = 0; i < OUTCOMES; i++)
		if (occurs[i] && outcomes[i].note)
			*arena_push(arena, &section->notes) = outcomes[i].note;
	return 0;
}

static void show_json(struct outlet *outlet, const struct section *section, uint64_t elapsed_ns)
{
	struct buffer *out = &outlet->text;

	json_open(out, NULL, '{');
	json_unsigned(out, "elapsed_ns", elapsed_ns);
	json_open(out, "tables", '{');
	render_table_json(outlet, section->tables.items[0]);
	buffer_add_char(out, '}');
	json_open(out, "notes", '[');
	array_each (note, &section->notes)
		json_text(out, NULL, *note);
	buffer_add_text(out, "]}\n");
}

static int show(const struct settings *settings, const struct counting *counting, int status,
		struct error *err)
{
	CLEANUP(arena_free) struct arena arena = {.err = err};
	struct section section = {0};
	struct screen screen;

	if (make_section(&arena, counting, &settings->recording.plan, &section))
		return -1;
	screen_open(&screen, &(struct screen_options){settings->screen.format, .no_pager = true});
	if (screen.outlet.format == OUTPUT_JSON)
		show_json(&screen.outlet, &section, counting->elapsed_ns);
	else if (screen.outlet.format == OUTPUT_CSV)
		render_table_csv(&screen.outlet, section.tables.items[0]);
	else
		render_results_text(&screen.outlet, &(struct results){{&section, 1}});
	return screen_close(&screen, status, err);
}

static int run(void *context, const struct arguments *arguments, struct error *err)
{
	CLEANUP(counting_free) struct counting counting = {0};
	struct settings *settings = context;
	struct plan *plan = &settings->recording.plan;

	if (recording_settle(&settings->recording, arguments->words, arguments->whole, err))
		return -1;
	/* The kernel would give a task's time on other CPUs as time in which it lost its turn. */
	if (plan->cpus.count && !plan_covers_machine(plan))
		return fail_usage(err, "stat counts tasks on every CPU, or CPUs with every task\n"
				       "Add -a to count all that runs on these CPUs.");
	plan->output_to_stderr = settings->screen.format != OUTPUT_TEXT;
	if (counting_choose(&counting, &settings->names, err))
		return -1;
	if (!plan->command && !plan->duration_ns)
		show_status("counting (Ctrl-C ends it)");
	int status = counting_run(&counting, plan, &terminal_warnings, err);

	return status < 0 ? -1 : show(settings, &counting, status, err);
}

static void free_settings(void *context)
{
	struct settings *settings = context;

	recording_settings_free(&settings->recording);
	strings_free(&settings->names);
}

static const struct flag counter_flags[] = {
	{'e', "event", "COUNTERS",
	 "a comma list of counters, such as cycles, and of tracepoints as for 'ktr record -e'",
	 add_text, offsetof(struct settings, names)},
	{0},
};

static const struct flag limit_flags[] = {
	{'d', "duration", "DURATION", "end after this long: 500ms, 10s, 2m", set_limit,
	 offsetof(struct plan, duration_ns)},
	{0, "user", "USER", "run COMMAND as this user", set_text, offsetof(struct plan, user)},
	{0},
};

static const struct flag_group groups[] = {
	{"What", counter_flags},
	{"Who", who_flags, offsetof(struct settings, recording)},
	{"How", limit_flags, offsetof(struct settings, recording.plan)},
	{"Output", screen_flags, offsetof(struct settings, screen)},
	{0},
};

const struct command stat_command = {
	.name = "stat",
	.summary = "count cycles, cache misses, faults or tracepoints",
	.usage = "[-e COUNTERS] [WHO] [[--] COMMAND...]",
	.description =
		"Counts for COMMAND with its threads and children, or the processes of -P, or the\n"
		"whole machine, until COMMAND ends, -d runs out or you press Ctrl-C. Without -e:\n"
		"CPU time, switches, migrations, faults, cycles, instructions, branches and cache\n"
		"misses. The exit status is COMMAND's.",
	.examples =
		"ktr stat make -j8\tThe usual counters, with instructions per cycle.\n"
		"ktr stat -e 'sys_enter_read*,page-faults' -P 1234 -d 10s\t"
		"One process's reads and faults.\n"
		"ktr stat -e sched -a --format csv sleep 5\tEach scheduler event on the machine.",
	.groups = groups,
	.first_word_ends_options = true,
	.settings_size = sizeof(struct settings),
	.run = run,
	.free_settings = free_settings,
};
