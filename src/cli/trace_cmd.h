/* Turns a command line of trace-cmd's into ktr's. */
#pragma once

#include "base/error.h"

/* Whether it knows this command of trace-cmd's. */
bool is_trace_cmd_command(const char *name);
/* Adds the ktr line that does the same as `words`, if they are trace-cmd's and not ktr's. */
void advise_on_trace_cmd_line(char **words, struct error *err);
