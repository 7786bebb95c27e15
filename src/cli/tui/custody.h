/* Keeps others off the terminal while it shows a full screen, and sees that it is given back. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* A zeroed one may be ended. */
struct custody {
	bool has_begun;
	int original[3]; /* standard input, output and error; -1 for one that is left alone */
	int held;        /* a file of what was written meanwhile */
	int lifeline;
	pid_t guard;
};

/* Once it has begun, `original` are the ways to the terminal. */
int custody_begin(struct custody *custody, struct error *err);
/* Should ktr be killed, a process that outlives it restores today's modes and writes `reset`. */
int custody_guard(struct custody *custody, const char *reset, struct error *err);
/* After the terminal has been restored. */
void custody_end(struct custody *custody);
