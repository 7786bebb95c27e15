/*
 * The terminal, taken over for a full screen. Meanwhile standard input is empty, and what ktr or
 * its command would write to the terminal is held back.
 */
#pragma once

#include "base/error.h"
#include "cli/tui/canvas.h"

#define CONSOLE_NO_WAIT (-2)

/* What can happen besides a key. */
enum {
	CONSOLE_READY = PRESS_LAST + 1,
	CONSOLE_CHANGED, /* it needs drawing */
	CONSOLE_GONE,    /* it has hung up, or Ctrl-\ was pressed */
};

enum console_interrupt {
	INTERRUPT_IS_SIGNAL, /* Ctrl-C, which a command then gets too */
	INTERRUPT_IS_KEY,
};

struct console;

/* Whether this build can, and standard input and output are a terminal that ktr has to itself. */
bool console_is_possible(void);
/*
 * Before any thread or command starts. Leaves `*console` NULL if the terminal's kind is unknown.
 * If standard input is no terminal, keys come from /dev/tty.
 */
int console_open(struct console **console, enum console_interrupt interrupt, struct error *err);
int console_fd(const struct console *console);
/* What is drawn between these two replaces the screen. */
struct canvas console_clear(struct console *console);
void console_show(struct console *console, const struct canvas *canvas);
/* The next key, or CONSOLE_READY once `fd` can be read. It may be -1, or CONSOLE_NO_WAIT. */
int console_wait(struct console *console, int fd);
/* Restores the terminal, and writes what was held back. Takes NULL. */
void console_close(struct console *console);
