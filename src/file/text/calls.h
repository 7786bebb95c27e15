/* What one line of function_graph says, in the kernel's words or trace-cmd's. */
#pragma once

#include "file/text/head.h"
#include "file/text/values.h"

/* A leaf both enters and exits. Any text may be empty, as the name is after a bare "}". */
struct call {
	bool enters, exits, has_result;
	struct bytes name, arguments, caller;
	uint64_t result;
	struct graph_columns columns;
};

/* "f() {", "f(a=1);" or "}", each with or without a comment. */
bool call_parse(struct bytes text, struct call *call);
/* What follows trace-cmd's label, in any of its forms. `values` is scratch space. */
bool call_parse_event(struct bytes text, struct values *values, struct call *call);
