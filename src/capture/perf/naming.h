/* Finds the names of one object's addresses. It is for one thread at a time. */
#pragma once

#include "capture/perf/objects.h"

struct namer {
	struct parser parser;
	bool wants_variables; /* also store each object's variables, which name its locks */
	clockid_t clock;      /* the trace's */
	unsigned hangs;
};

/*
 * Adds to `news` what the trace lacks for the object's `unnamed`. If its file defeats the parser,
 * `complaint` says what is lost. False when out of memory.
 */
bool name_object(struct namer *namer, struct object *object, struct meta *news,
		 struct buffer *complaint);
