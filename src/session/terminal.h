/*
 * Everything that is not a result: messages and the status line, on standard error. A recording
 * must not wait for a terminal, so it sends them by a backlog. With NULL they are written at once.
 */
#pragma once

#include "base/backlog.h"

/* "ktr: MESSAGE", with further lines indented. Control characters are shown, not obeyed. */
void say_by(struct backlog *messages, const char *format, ...) PRINTF_LIKE(2);
#define say(...) say_by(NULL, __VA_ARGS__)
/* For lower layers: these print "ktr: warning: MESSAGE". */
struct warnings warnings_by(struct backlog *messages);
extern const struct warnings terminal_warnings;

/* Rewrites the status line, if standard error is a terminal. say() clears it. */
void show_status_by(struct backlog *messages, const char *format, ...) PRINTF_LIKE(2);
void clear_status_by(struct backlog *messages);
#define show_status(...) show_status_by(NULL, __VA_ARGS__)
#define clear_status() clear_status_by(NULL)

/* Gives the reader a moment to take the text, unless it is behind already. */
void send_text(struct backlog *to, struct bytes text);
/* Until all of it is written, or cannot be. */
void await_text(struct backlog *backlog);

/* Whether a write would have to wait. */
bool is_full(int fd);
bool is_terminal(int fd);
bool wants_colour(int fd);
/* 0 if `fd` is no terminal. */
unsigned terminal_width(int fd);
