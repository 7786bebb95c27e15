/* Kprobes and uprobes. They join a recording as `probe_part`, which capture/part.h declares. */
#pragma once

#include "capture/part.h"

/*
 * Appends a line for each function and USDT probe of a program or library that `pattern` matches,
 * as a probe's would: its name, address and source. `pattern` may be NULL, for all. No match is an
 * error.
 */
int list_user_functions(const char *binary, const char *pattern, struct buffer *out,
			struct error *err);
/* Adds all that may follow "BINARY:" in a probe, for completion. */
int list_user_names(const char *binary, struct strings *names, struct error *err);
