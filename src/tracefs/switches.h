/* The switches that silence function tracing and kprobes on the whole machine, without an error. */
#pragma once

#include "base/error.h"

/* These open a file that starts with '0' while the switch is off; -1 if there is none to be read.
 */
int switch_open_ftrace(void);
int switch_open_kprobes(void);
/* Also for tracing_on. False for -1. */
bool switch_is_off(int fd);
/* Whether a kprobe at a function's entry is ftrace's call there, and so obeys its switch too. */
bool kprobes_rely_on_ftrace(void);

/* These fail if nothing would be recorded. */
int switches_allow_functions(struct error *err);
int switches_allow_kprobes(struct error *err);
