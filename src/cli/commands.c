/* From a command line to the command that it names, and from its result to an exit status. */
#include "cli/command.h"

#include "base/suggest.h"
#include "base/util.h"
#include "cli/complete/complete.h"
#include "cli/habits.h"
#include "cli/trace_cmd.h"
#include "config.h"
#include "session/terminal.h"

#include <string.h>

const struct command *const file_commands[] = {
#if HAVE_READER
	&report_command,
	&browse_command,
	&why_command,
	&whatif_command,
	&diff_command,
	&sql_command,
	&info_command,
	&export_command,
#endif
	NULL,
};

const struct command *command_at(size_t index)
{
	const struct command *const *const lists[] = {kernel_commands, file_commands};

	for (size_t i = 0; i < COUNT_OF(lists); i++)
		for (const struct command *const *command = lists[i]; *command; command++)
			if (!index--)
				return *command;
	return NULL;
}

const struct command *command_named(const char *name)
{
	const struct command *command;

	for (size_t i = 0; (command = command_at(i)); i++)
		if (!strcmp(command->name, name))
			break;
	return command;
}

static const struct command *find_command(const char *name, struct error *err)
{
	const struct command *command = command_named(name);
	struct suggest suggest = {.wanted = name};

	if (command)
		return command;
	for (size_t i = 0; command_at(i); i++)
		suggest_offer(&suggest, command_at(i)->name);
	fail_usage(err, "there is no command '%s'", name);
	if (!HAVE_READER)
		error_hint(err,
			   "This ktr was built to record only. Read its files with a full one.");
	else if (!advise_on_command(name, err) && !is_trace_cmd_command(name))
		suggest_hint(&suggest, err);
	error_hint(err, "'ktr --help' lists the commands.");
	return NULL;
}

static int run_command(const struct command *command, int argc, char **argv, struct relay *relay,
		       struct error *err)
{
	AUTO(free) void *settings = calloc(1, command->settings_size + 1);
	AUTO(free) char **words = calloc(argc, sizeof(*words));
	struct arguments arguments = {
		.words = words, .after_dashes = -1, .whole = argv, .relay = relay};

	if (!settings || !words)
		return fail_memory(err);
	int status = parse_options(command, settings, argv + 2, &arguments, err);

	if (status > 0) {
		print_help(stdout, command);
		status = EXIT_DONE;
	} else if (!status) {
		status = command->run(settings, &arguments, err);
	}
	if (command->free_settings)
		command->free_settings(settings);
	return status;
}

static int dispatch(int argc, char **argv, struct relay *relay, struct error *err)
{
	if (argc < 2) {
		print_overview(stderr);
		return EXIT_USAGE;
	}
	const char *word = argv[1];
	bool wants_help = !strcmp(word, "help") || !strcmp(word, "--help") || !strcmp(word, "-h");

	if (!strcmp(word, "--version")) {
		print_version(stdout);
		return EXIT_DONE;
	}
	if (!strcmp(word, "complete"))
		return run_completion(argv + 2, err);
	if (wants_help && argc == 2) {
		print_overview(stdout);
		return EXIT_DONE;
	}
	const struct command *command = find_command(wants_help ? argv[2] : word, err);

	if (!command)
		return -1;
	if (!wants_help)
		return run_command(command, argc, argv, relay, err);
	print_help(stdout, command);
	return EXIT_DONE;
}

int run_command_line(int argc, char **argv, struct relay *relay)
{
	struct error err = {0};
	int status = dispatch(argc, argv, relay, &err);

	if (status >= 0 && fflush(stdout))
		status = fail_errno(&err, "cannot write the output");
	if (status >= 0)
		return status;
	/* Whoever was reading has seen enough. */
	if (err.code == EPIPE)
		return EXIT_DONE;
	if (HAVE_READER && err.is_usage)
		advise_on_trace_cmd_line(argv + 1, &err);
	say("%s", err.message);
	return err.is_usage ? EXIT_USAGE : EXIT_FAILED;
}
