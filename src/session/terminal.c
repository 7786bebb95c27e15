#include "session/terminal.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "base/escape.h"
#include "base/io.h"
#include "base/units.h"

#define ERASE_LINE "\r\033[K"
/* Long enough for a message to come before whatever follows it, unless the reader is stuck. */
#define MESSAGE_WAIT_NS (100 * NS_PER_MS)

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

bool is_full(int fd)
{
	return fd >= 0 && !poll(&(struct pollfd){fd, POLLOUT}, 1, 0);
}

void send_text(struct backlog *to, struct bytes text)
{
	bool keeps_up = !backlog_size(to);

	if (!backlog_add(to, text) && keeps_up)
		backlog_wait(to, MESSAGE_WAIT_NS);
}

void await_text(struct backlog *backlog)
{
	while (backlog_wait(backlog, NS_PER_S) > 0)
		;
}

static void put(struct backlog *messages, const char *text)
{
	if (messages)
		send_text(messages, bytes_of(text));
	else
		write_all(STDERR_FILENO, text, strlen(text));
}

void clear_status_by(struct backlog *messages)
{
	if (is_terminal(STDERR_FILENO))
		put(messages, ERASE_LINE);
}

void show_status_by(struct backlog *messages, const char *format, ...)
{
	char text[256];

	/* A job in the background must not write over the prompt. */
	if (!is_terminal(STDERR_FILENO) || tcgetpgrp(STDERR_FILENO) != getpgrp() ||
	    (messages && backlog_size(messages)))
		return;
	FORMAT_INTO(text, format);
	put(messages, TEXT(ERASE_LINE "%.*s\r", (int)terminal_width(STDERR_FILENO) - 1, text));
}

void say_by(struct backlog *messages, const char *format, ...)
{
	CLEANUP(buffer_free) struct buffer out = {0};
	const char *margin = "ktr: ";
	char text[4096];

	FORMAT_INTO(text, format);
	buffer_add_text(&out, is_terminal(STDERR_FILENO) ? ERASE_LINE : "");
	for (struct bytes rest = bytes_of(text), line; bytes_next_line(&rest, &line);
	     margin = "     ") {
		buffer_add_text(&out, margin);
		escape_for_terminal(&out, line);
		buffer_add_char(&out, '\n');
	}
	put(messages, out.failed ? text : buffer_text(&out));
}

static void say_warning(void *messages, const char *message)
{
	say_by(messages, "warning: %s", message);
}

const struct warnings terminal_warnings = {.say = say_warning};

struct warnings warnings_by(struct backlog *messages)
{
	return (struct warnings){say_warning, messages};
}
