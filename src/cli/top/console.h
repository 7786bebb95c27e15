/*
 * The terminal, taken over for a full screen. Meanwhile standard input is empty, and what ktr or
 * its command would write to the terminal is held back.
 */
#pragma once

#include "cli/top/board.h"

struct console;

/* Whether this build can, and standard input and output are a terminal that ktr has to itself. */
bool console_is_possible(void);
/* Before any thread or command starts. Leaves `*console` NULL if the terminal's kind is unknown. */
int console_open(struct console **console, struct error *err);
int console_fd(const struct console *console);
void console_draw(struct console *console, struct board *board);
/* Handles keys and resizes until `fd` can be read. False once the user has quit. */
bool console_wait(struct console *console, struct board *board, int fd);
/* Restores the terminal, and writes what was held back. Takes NULL. */
void console_close(struct console *console);
