/* Queries from standard input, and the few commands that start with a dot. */
#include <ctype.h>
#include <signal.h>

#include "cli/sql/sql.h"
#include "session/terminal.h"

#define BLANKS " \t\r\n"
#define HELP                                                                          \
	"End a query with a semicolon. .tables lists the tables, and .schema TABLE\n" \
	"the columns of one. Ctrl-C stops a query, and .quit or Ctrl-D leaves."

static struct typed_datum text_value(const char *text)
{
	return (struct typed_datum){COLUMN_TEXT, datum_text(text)};
}

static int list_tables(struct dataset *dataset, struct row_sink *sink, struct error *err)
{
	static char *const names[] = {"table", "holds"};

	if (dataset_run_views(dataset, err))
		return -1;
	sink->start(sink, names, COUNT_OF(names));
	array_each (table, &dataset->tables)
		if ((*table)->origin == OF_KTR || (*table)->has_rows)
			sink->row(sink, (struct typed_datum[]){text_value((*table)->name),
							       text_value((*table)->summary)});
	return sink->finish(sink, 0, err);
}

static int list_columns(struct dataset *dataset, const char *name, struct row_sink *sink,
			struct error *err)
{
	static char *const names[] = {"column", "type", "hidden"};
	static const char *const types[] = {
		[COLUMN_INTEGER] = "integer", [COLUMN_UNSIGNED] = "unsigned",
		[COLUMN_TIME] = "time",       [COLUMN_FLAG] = "0 or 1",
		[COLUMN_DATE] = "date",       [COLUMN_REAL] = "real",
		[COLUMN_TEXT] = "text",
	};

	if (!name)
		return fail_usage(err, ".schema needs a table, as in: .schema spans");
	const struct data_table *table = dataset_find(dataset, name, err);

	if (!table)
		return -1;
	sink->start(sink, names, COUNT_OF(names));
	array_each (column, &table->columns)
		sink->row(sink, (struct typed_datum[]){
					text_value(column->name), text_value(types[column->type]),
					text_value(column->flags & COLUMN_HIDDEN ? "yes" : "no")});
	return sink->finish(sink, 0, err);
}

bool is_dot_command(const char *text)
{
	text += strspn(text, BLANKS);
	return text[0] == '.' && isalpha((unsigned char)text[1]);
}

int run_query(struct database *database, struct answers *answers, const char *text,
	      struct error *err)
{
	CLEANUP(strings_free) struct strings words = {0};
	struct dataset *dataset = &answers->opened->dataset;

	if (!is_dot_command(text))
		return database_run(database, text, &answers->sink, err);
	if (!strings_split(&words, text, BLANKS ";"))
		return fail_memory(err);
	const char *command = words.items[0];

	if (!strcmp(command, ".tables"))
		return list_tables(dataset, &answers->sink, err);
	if (!strcmp(command, ".schema"))
		return list_columns(dataset, words.count == 2 ? words.items[1] : NULL,
				    &answers->sink, err);
	if (!strcmp(command, ".quit") || !strcmp(command, ".exit"))
		return 1;
	if (strcmp(command, ".help") != 0)
		return fail_usage(err, "there is no command %s\n" HELP, command);
	say(HELP);
	return 0;
}

/* Ctrl-C ends the query, and not the session. */
static int run_typed_query(struct database *database, struct answers *answers, const char *text,
			   struct error *err)
{
	sigset_t interrupt, before;

	sigemptyset(&interrupt);
	sigaddset(&interrupt, SIGINT);
	sigprocmask(SIG_BLOCK, &interrupt, &before);
	int result = run_query(database, answers, text, err);

	sigtimedwait(&interrupt, NULL, &(struct timespec){0});
	sigprocmask(SIG_SETMASK, &before, NULL);
	if (result >= 0 || err->code == EPIPE)
		return result;
	say_notes(answers->opened, true);
	say("%s", err->message);
	return 0;
}

static bool is_blank_or_comment(const char *line)
{
	line += strspn(line, BLANKS);
	return !*line || starts_with(line, "--");
}

/* Adds lines until the query is whole. False at the end of the input. */
static bool read_query(struct buffer *query, bool is_typed)
{
	AUTO(free) char *line = NULL;
	size_t room = 0;

	for (;;) {
		if (is_typed)
			fputs(query->size ? "...> " : "ktr> ", stderr);
		if (getline(&line, &room, stdin) < 0)
			return false;
		if (!query->size && is_blank_or_comment(line))
			continue;
		buffer_add_text(query, line);
		if (query->failed || is_dot_command(buffer_text(query)) ||
		    (strchr(line, ';') && statement_is_complete(buffer_text(query))))
			return true;
	}
}

int run_prompt(struct database *database, struct answers *answers, struct error *err)
{
	CLEANUP(buffer_free) struct buffer query = {0};
	bool is_typed = isatty(STDIN_FILENO), has_more = true;
	int result = 0;

	answers->options.no_pager = true;
	answers->opened->heeds_interrupts = is_typed;
	if (is_typed)
		say(HELP);
	while (!result && has_more) {
		query.size = 0;
		has_more = read_query(&query, is_typed);
		if (is_typed && !has_more)
			fputc('\n', stderr);
		result = query.failed ? fail_memory(err)
				      : (is_typed ? run_typed_query : run_query)(
						database, answers, buffer_text(&query), err);
	}
	return MIN(result, 0);
}
