/* Everything that is not a result: messages and the status line, on standard error. */
#pragma once

#include "base/error.h"

/* "ktr: MESSAGE", with further lines indented. Control characters are shown, not obeyed. */
void say(const char *format, ...) PRINTF_LIKE(1);
/* For lower layers: prints "ktr: warning: MESSAGE". */
extern const struct warnings terminal_warnings;

/* Rewrites the status line, if standard error is a terminal. say() clears it. */
void show_status(const char *format, ...) PRINTF_LIKE(1);
void clear_status(void);

bool is_terminal(int fd);
bool wants_colour(int fd);
/* 0 if `fd` is no terminal. */
unsigned terminal_width(int fd);
