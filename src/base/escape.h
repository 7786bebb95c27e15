/* A name from a trace may hold any bytes. These keep it mere text in each kind of output. */
#pragma once

#include <locale.h>

#include "base/buffer.h"

/* The length of the valid UTF-8 character that starts `text`, or 0. */
size_t utf8_length(struct bytes text);
/* The columns that valid UTF-8 takes. Only a UTF-8 locale has characters of none or two. */
size_t utf8_width(struct bytes text);
/*
 * Gives the thread such a locale until the end of the block. Elsewhere ktr keeps the C locale, in
 * which patterns match bytes, as the kernel's do, and are much faster.
 */
#define USE_UTF8_LOCALE            \
	CLEANUP(utf8_locale_leave) \
	__attribute__((unused)) locale_t locale_before = utf8_locale_enter()
locale_t utf8_locale_enter(void);
void utf8_locale_leave(const locale_t *before);

/* Control characters other than tab, and invalid UTF-8, become \n or \xNN. */
void escape_for_terminal(struct buffer *out, struct bytes text);
/* The same for each line of a text whose newlines are its own. The last line gets one too. */
void escape_lines_for_terminal(struct buffer *out, struct bytes text);
/* A quoted JSON string. Invalid UTF-8 becomes U+FFFD. */
void escape_for_json(struct buffer *out, struct bytes text);
/* One CSV cell, quoted if need be. A ' goes before what a spreadsheet would run as a formula. */
void escape_for_csv(struct buffer *out, struct bytes text);
/* One word of a command line, quoted if need be. */
void quote_for_shell(struct buffer *out, const char *word);
