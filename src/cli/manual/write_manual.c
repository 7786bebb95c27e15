/*
 * write-manual FOLDER: writes ktr.1 and a page for each command, from the tables that parsing uses.
 * A cross build links it without the lower layers, so it calls only libc and what is inline.
 */
#include <ctype.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/time.h>

#include "base/bytes.h"
#include "cli/command.h"
#include "config.h"

static void put_escaped(FILE *to, struct bytes text)
{
	for (const char *at = text.data; at < text.data + text.size; at++) {
		if (*at == '.' && (at == text.data || at[-1] == '\n'))
			fputs("\\&", to);
		if (*at == '\n' && at > text.data && at[-1] == '\n')
			fputs(".PP\n", to);
		else if (*at == '-')
			fputs("\\-", to);
		else if (strchr("\\'`\"^~", *at))
			fprintf(to, "\\N'%d'", *at);
		else
			fputc(*at, to);
	}
}

static void put_line(FILE *to, const char *before, const char *text, const char *after)
{
	fputs(before, to);
	put_escaped(to, bytes_of(text));
	fprintf(to, "%s\n", after);
}

static void put_head(FILE *to, const char *page, const char *summary)
{
	fputs(".TH ", to);
	for (const char *at = page; *at; at++)
		fputc(toupper((unsigned char)*at), to);
	fprintf(to, " 1 \"\" \"ktr %s\" \"ktr manual\"\n.nh\n.ad l\n.SH NAME\n", KTR_VERSION);
	put_escaped(to, bytes_of(page));
	put_line(to, " \\- ", summary, "");
}

static void put_flag(FILE *to, const struct flag *flag)
{
	fputs(".TP\n", to);
	if (flag->letter)
		fprintf(to, "\\fB\\-%c\\fR%s", flag->letter, flag->name ? ", " : "");
	if (flag->name) {
		fputs("\\fB\\-\\-", to);
		put_escaped(to, bytes_of(flag->name));
	}
	put_line(to, flag->value && flag->value[0] != '[' ? "\\fR \\fI" : "\\fI",
		 flag->value ? flag->value : "", "\\fR");
	put_line(to, "", flag->help, "");
}

static void put_examples(FILE *to, const char *examples)
{
	fputs(".SH EXAMPLES\n", to);
	for (struct bytes rest = bytes_of(examples), line; bytes_next_line(&rest, &line);) {
		size_t length = strcspn(line.data, "\t\n"),
		       past_tab = length + (length < line.size);

		fputs(".TP\n\\fB", to);
		put_escaped(to, (struct bytes){line.data, length});
		fputs("\\fR\n\\&", to);
		put_escaped(to, (struct bytes){line.data + past_tab, line.size - past_tab});
		fputc('\n', to);
	}
}

static void put_command(FILE *to, const struct command *command)
{
	fprintf(to, ".SH SYNOPSIS\n.B ktr %s\n", command->name);
	put_line(to, "\\&", command->usage, "");
	put_line(to, ".SH DESCRIPTION\n", command->description, "");
	if (command->groups)
		fputs(".SH OPTIONS\n", to);
	for (const struct flag_group *group = command->groups; group && group->flags; group++) {
		if (group->title && strcmp(group->title, "Options") != 0)
			put_line(to, ".SS ", group->title, "");
		struct flag_walk walk = {group->flags};

		for (const struct flag *flag; (flag = flag_next(&walk));)
			if (flag->help)
				put_flag(to, flag);
	}
	put_examples(to, command->examples);
	fputs(".SH SEE ALSO\n.BR ktr (1),\nfor durations, sizes, exit statuses and the longer manual.\n",
	      to);
}

static void put_summaries(FILE *to, const char *title, const struct command *const *commands)
{
	put_line(to, ".SS ", title, "");
	for (; *commands; commands++) {
		fprintf(to, ".TP 16\n.BR ktr\\-%s (1)\n", (*commands)->name);
		put_line(to, "", (*commands)->summary, "");
	}
}

static void put_list(FILE *to, const char *title, const char *const entries[][2])
{
	put_line(to, ".SH ", title, "");
	for (; entries[0][0]; entries++) {
		put_line(to, ".TP\n\\fB", entries[0][0], "\\fR");
		put_line(to, "", entries[0][1], "");
	}
}

static void put_overview(FILE *to)
{
	static const char *const statuses[][2] = {
		{"0", "Done. A recording of a COMMAND exits with the command's status."},
		{"1", "Failed."},
		{"2", "Wrong usage."},
		{"3",
		 "Done on part of the data: a cut or damaged file, or lost events under --strict."},
		{"4", "The limit of diff --fail-over was passed."},
		{0},
	};
	static const char *const environment[][2] = {
		{"NO_COLOR", "If not empty, there is no colour on a terminal."},
		{"PAGER", "Shows reports on a terminal, in place of less. If empty, nothing does."},
		{"TMPDIR", "Where a pipe is spooled, when it must be read twice."},
		{0},
	};
	static const char *const files[][2] = {
		{"trace.ktr", "Where a recording goes, and what is read, unless a file is named."},
		{KTR_PLUGIN_DIR, "Analyses that are loaded without --plugin."},
		{KTR_DOC_DIR, "The longer manual. Start with tutorial.md."},
		{0},
	};

	fputs(".SH SYNOPSIS\n.B ktr\nCOMMAND [OPTION...]\n.br\n.B ktr \\-\\-version\n", to);
	put_line(
		to, ".SH DESCRIPTION\n",
		"ktr records kernel events, function calls, probes and stacks into one file, and\n"
		"reports latencies, calls, scheduling, locks, I/O and profiles from it, on that\n"
		"machine or any other. Recording needs root; reading does not.\n\n"
		"Long options cannot be abbreviated. A DURATION has a unit: 5ms, 2.5s, 10m. A SIZE\n"
		"may have one: 64M. A TIME is a timestamp from the listing, or +DURATION from the\n"
		"start. Results go to standard output, and all else to standard error.",
		"");
	fputs(".SH COMMANDS\n", to);
	put_summaries(to, "On this machine's kernel", kernel_commands);
	put_summaries(to, "On a recording, anywhere", file_commands);
	put_examples(to, overview_examples);
	put_list(to, "EXIT STATUS", statuses);
	put_list(to, "ENVIRONMENT", environment);
	put_list(to, "FILES", files);
	fputs(".SH SEE ALSO\n.BR trace\\-cmd (1),\n.BR perf (1),\n.BR kernelshark (1)\n", to);
}

/* With no command, the page of ktr itself. */
static bool write_page(const char *folder, const struct command *command)
{
	char page[64] = "ktr", path[PATH_MAX];

	if (command)
		snprintf(page, sizeof(page), "ktr-%s", command->name);
	snprintf(path, sizeof(path), "%s/%s.1", folder, page);
	FILE *to = fopen(path, "w");

	if (to) {
		put_head(to, page,
			 command ? command->summary : "tell where the time went on Linux");
		command ? put_command(to, command) : put_overview(to);
		if (!fclose(to))
			return true;
	}
	perror(path);
	return false;
}

int main(int argc, char **argv)
{
	const struct command *command;

	if (argc != 2)
		return EXIT_USAGE;
	mkdir(argv[1], 0755);
	for (size_t i = 0; (command = command_at(i)); i++)
		if (!write_page(argv[1], command))
			return EXIT_FAILED;
	/* The build goes by the folder's time, which rewriting a page leaves alone. */
	return write_page(argv[1], NULL) && !utimes(argv[1], NULL) ? EXIT_DONE : EXIT_FAILED;
}
