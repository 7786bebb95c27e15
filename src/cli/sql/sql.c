#include "cli/sql/sql.h"

#include "session/terminal.h"

struct settings {
	struct input input;
	struct screen_options screen;
	struct table_settings tables;
	struct analysis_options options;
	struct strings plugin_files;
	struct registry registry;
};

#define AT(member) offsetof(struct settings, member)

static const struct flag sql_flags[] = {
	{0, "by", "KEY,...", "group views by pid, tgid, comm, cgroup, cpu, object, or a field",
	 set_text, AT(options.by)},
	{0, "weight", "WEIGHT", "of the views of stacks, as for 'ktr report'", set_text,
	 AT(options.weight)},
	{0, "min", "DURATION", "leave out shorter spans and intervals", set_duration,
	 AT(options.model.min_ns)},
	{0, "self", NULL, "keep ktr's own threads in profiles", set_true,
	 AT(options.model.shows_own_tasks)},
	{0, "plugin", "FILE.so", "add this plugin's tables and spans", add_text, AT(plugin_files)},
	{0},
};

static bool is_query(const char *word)
{
	return access(word, F_OK) &&
	       (strpbrk(word, " \t\n(") || (is_dot_command(word) && !strpbrk(word + 1, "./")));
}

static int check_words(const struct settings *settings, const char *query, char *const *paths,
		       struct error *err)
{
	bool reads_stdin = settings->input.path && !strcmp(settings->input.path, "-");

	for (; *paths; paths++) {
		if (!query && is_query(*paths))
			return fail_usage(err, "the query comes before the files\n"
					       "Run: ktr sql 'QUERY' FILE...");
		reads_stdin |= !strcmp(*paths, "-");
	}
	if (reads_stdin && !query)
		return fail_usage(err, "standard input cannot give both the trace and the queries\n"
				       "Run: ktr sql 'QUERY' -");
	return 0;
}

static int answer(struct opened_dataset *opened, const char *query, struct screen_options screen,
		  struct error *err)
{
	AUTO(database_close) struct database *database = database_open(&opened->dataset, err);
	struct answers answers;

	answers_init(&answers, opened, screen);
	if (!database || (query ? run_query(database, &answers, query, err)
				: run_prompt(database, &answers, err)) < 0)
		return -1;
	say_notes(opened, false);
	return dataset_verdict(opened, err);
}

static int run(void *state, const struct arguments *arguments, struct error *err)
{
	struct settings *settings = state;
	bool has_query = arguments->count && is_query(arguments->words[0]);
	const char *query = has_query ? arguments->words[0] : NULL;
	char *const *paths = arguments->words + has_query;
	CLEANUP(close_dataset)
	struct opened_dataset opened = {
		&settings->input, {.options = settings->options, .registry = &settings->registry}};

	if (database_check(err) || check_words(settings, query, paths, err) ||
	    registry_fill_with(&settings->registry, &settings->plugin_files, &terminal_warnings,
			       err) ||
	    open_dataset(&opened, &settings->tables, paths, arguments->count - has_query, err))
		return -1;
	return answer(&opened, query, settings->screen, err);
}

static void free_settings(void *state)
{
	struct settings *settings = state;

	input_free(&settings->input);
	table_settings_free(&settings->tables);
	strings_free(&settings->plugin_files);
	registry_free(&settings->registry);
}

const struct command sql_command = {
	.name = "sql",
	.summary = "ask one or many traces a question in SQL",
	.usage = "[QUERY] [FILE...] [OPTION...]",
	.description =
		"The tables are each event by its name, events, spans, intervals, samples,\n"
		"stacks, tasks, losses, causes, traces, and those of every view. Each has a\n"
		"column file. The QUERY .tables lists them, and '.schema TABLE' the columns of\n"
		"one. The dialect is SQLite's, with percentile(X, 0 to 100) and median(X).\n"
		"With no QUERY, queries are read from a prompt, or from standard input.",
	.examples =
		"ktr sql .tables\tSee what there is to ask.\n"
		"ktr sql 'SELECT next_comm, count(*) FROM sched_switch GROUP BY 1'\tCount the switches to each program.\n"
		"ktr sql 'SELECT * FROM spans ORDER BY duration_ns DESC LIMIT 5'\tFind the five longest spans.\n"
		"ktr sql 'SELECT file, text FROM causes WHERE main' *.ktr\tList the main causes of many incidents.",
	.groups =
		(const struct flag_group[]){
			{"Tables", table_flags, AT(tables)},
			{NULL, sql_flags},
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
