/* The kernel's events. A name is "system:event". */
#pragma once

#include "event/catalog.h"
#include "tracefs/tracedir.h"

/* What is written to trace_marker. The kernel does not list it, since it is always on. */
#define MARKER_EVENT "ftrace:print"

/* Those that can be turned on, sorted. */
int events_list(const struct tracedir *top, struct strings *names, struct error *err);
/* `pattern` is one of -e. */
bool event_name_matches(const char *pattern, const char *name);
/* Fails with near misses, or the option that the kernel was built without. */
int events_fail_unmatched(const struct strings *names, const char *pattern, struct error *err);

struct event_file {
	char path[SHORT_TEXT_SIZE];
};

/* For use within one expression: event_file("sched:sched_switch", "enable").path. */
struct event_file event_file(const char *name, const char *file);

/* NULL on failure. */
const struct format *events_load_format(const struct tracedir *top, const char *name,
					struct abi abi, struct catalog *catalog, struct error *err);
/* The formats of the tracers' own records. */
int events_load_ftrace_formats(const struct tracedir *top, struct abi abi, struct catalog *catalog,
			       struct error *err);
