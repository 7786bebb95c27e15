/* The runtimes that compile code as they go, and how to make each one name it. */
#pragma once

#include "base/buffer.h"
#include "symbols/jit/jit_process.h"

/* "Java", by the text of /proc/PID/maps; or "". */
const char *runtime_among(const char *maps);
/* Appends how to get that process's names, with `separator` between the sentences. */
void advise_on_jit_names(const struct jit_process *process, char separator, struct buffer *out);
