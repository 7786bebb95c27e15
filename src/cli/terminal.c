#include "cli/terminal.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "base/escape.h"
#include "base/io.h"

#define ERASE_LINE "\r\033[K"

bool is_terminal(int fd)
{
	const char *term = getenv("TERM");

	return isatty(fd) && !(term && !strcmp(term, "dumb"));
}

bool wants_colour(int fd)
{
	const char *refusal = getenv("NO_COLOR");

	return is_terminal(fd) && !(refusal && *refusal);
}

unsigned terminal_width(int fd)
{
	struct winsize size;

	if (!isatty(fd))
		return 0;
	return !ioctl(fd, TIOCGWINSZ, &size) && size.ws_col ? size.ws_col : 80;
}

void clear_status(void)
{
	if (is_terminal(STDERR_FILENO))
		write_all(STDERR_FILENO, ERASE_LINE, strlen(ERASE_LINE));
}

void show_status(const char *format, ...)
{
	char text[256];

	/* A job in the background must not write over the prompt. */
	if (!is_terminal(STDERR_FILENO) || tcgetpgrp(STDERR_FILENO) != getpgrp())
		return;
	FORMAT_INTO(text, format);
	fprintf(stderr, ERASE_LINE "%.*s\r", (int)terminal_width(STDERR_FILENO) - 1, text);
}

void say(const char *format, ...)
{
	CLEANUP(buffer_free) struct buffer out = {0};
	char text[4096];

	FORMAT_INTO(text, format);
	for (struct bytes rest = bytes_of(text), line; bytes_next_line(&rest, &line);) {
		buffer_add_text(&out, out.size ? "     " : "ktr: ");
		escape_for_terminal(&out, line);
		buffer_add_char(&out, '\n');
	}
	clear_status();
	fputs(out.failed ? text : buffer_text(&out), stderr);
}

static void say_warning(void *context, const char *message)
{
	say("warning: %s", message);
}

const struct warnings terminal_warnings = {.say = say_warning};
