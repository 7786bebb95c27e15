#include "cli/command.h"

#include <ctype.h>

#include "base/buffer.h"
#include "config.h"

#define HELP_COLUMN 26
#define SCREEN_WIDTH 80

const char overview_examples[] =
	"ktr record ./app && ktr report --summary\tSee where a program's wall-clock time went.\n"
	"ktr record -e sched -a sleep 5\tRecord the scheduler for five seconds.\n"
	"ktr report\tList what was recorded.\n"
	"ktr export && kernelshark trace.dat\tLook at it in KernelShark.";

/* Continues a line that has reached `column`, wrapping under `indent`. */
static void print_wrapped(FILE *to, struct bytes text, int column, int indent)
{
	for (const char *at = text.data, *end = at + text.size; at < end; column = 0) {
		int length = (int)(end - at);

		if (length > SCREEN_WIDTH - indent) {
			const char *space = memrchr(at, ' ', SCREEN_WIDTH - indent + 1);

			length = space ? (int)(space - at) : length;
		}
		fprintf(to, "%*s%.*s\n", indent - column, "", length, at);
		at += length + 1;
	}
}

/* A line that is too long flows into the next one. */
static void print_description(FILE *to, const char *description)
{
	CLEANUP(buffer_free) struct buffer text = {0};

	for (struct bytes rest = bytes_of(description), line; bytes_next_line(&rest, &line);) {
		buffer_add(&text, line.data, line.size);
		if (text.size > SCREEN_WIDTH && rest.size && !isspace((unsigned char)*rest.data)) {
			buffer_add_char(&text, ' ');
			continue;
		}
		if (!text.size)
			fputc('\n', to);
		print_wrapped(to, buffer_bytes(&text), 0, 0);
		text.size = 0;
	}
}

static void print_flag(FILE *to, const struct flag *flag)
{
	int column = flag->letter ? fprintf(to, "  -%c%s", flag->letter, flag->name ? ", " : "")
				  : fprintf(to, "      ");

	if (flag->name)
		column += fprintf(to, "--%s", flag->name);
	if (flag->value)
		column += fprintf(to, "%s%s", flag->value[0] == '[' ? "" : " ", flag->value);
	if (column > HELP_COLUMN - 2) {
		fputc('\n', to);
		column = 0;
	}
	print_wrapped(to, bytes_of(flag->help), column, HELP_COLUMN);
}

static void print_examples(FILE *to, const char *examples)
{
	struct bytes rest = bytes_of(examples), line;

	fputs("\nExamples:\n", to);
	while (bytes_next_line(&rest, &line)) {
		int length = (int)strcspn(line.data, "\t\n");

		fprintf(to, "  %.*s\n", length, line.data);
		if ((size_t)length < line.size)
			print_wrapped(
				to, (struct bytes){line.data + length + 1, line.size - length - 1},
				0, 6);
	}
}

void print_help(FILE *to, const struct command *command)
{
	fprintf(to, "Usage: ktr %s%s%s\n\n", command->name, *command->usage ? " " : "",
		command->usage);
	print_description(to, command->description);
	for (const struct flag_group *group = command->groups; group && group->flags; group++) {
		if (group->title)
			fprintf(to, "\n%s:\n", group->title);
		struct flag_walk walk = {group->flags};

		for (const struct flag *flag; (flag = flag_next(&walk));)
			if (flag->help)
				print_flag(to, flag);
	}
	print_examples(to, command->examples);
}

static void print_summaries(FILE *to, const char *title, const struct command *const *commands)
{
	fprintf(to, "\n%s:\n", title);
	for (; *commands; commands++)
		fprintf(to, "  %-9s%s\n", (*commands)->name, (*commands)->summary);
}

void print_overview(FILE *to)
{
	fputs("Usage: ktr COMMAND [OPTION...]\n\n"
	      "Records what the Linux kernel does, and tells where the time went.\n",
	      to);
	print_summaries(to, "On this machine's kernel", kernel_commands);
	if (HAVE_READER)
		print_summaries(to, "On a recording, anywhere", file_commands);
	print_examples(to, overview_examples);
	fputs("\n'ktr COMMAND --help' gives a command's options and examples.\n", to);
}

void print_version(FILE *to)
{
	fprintf(to,
		"ktr %s\nfeatures: %celf %cdebuginfod %cdemangle %cdecoder %czlib %csyscall_names %cseccomp %cncurses %csql %creader\n",
		KTR_VERSION, HAVE_ELF ? '+' : '-', HAVE_DEBUGINFOD ? '+' : '-',
		HAVE_DEMANGLE ? '+' : '-', HAVE_DECODER ? '+' : '-', HAVE_ZLIB ? '+' : '-',
		HAVE_SYSCALL_NAMES ? '+' : '-', HAVE_SECCOMP ? '+' : '-', HAVE_NCURSES ? '+' : '-',
		HAVE_SQL ? '+' : '-', HAVE_READER ? '+' : '-');
}
