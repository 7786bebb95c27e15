/* Takes from a newly forked process all that a parser does not need. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct confinement {
	uint64_t memory;   /* that it may add to what it has */
	bool opens_files;  /* to read, with the rights of the user that it becomes */
	bool runs_program; /* may also execute one, which stays confined, and write its output */
};

/*
 * Root becomes whoever called sudo, or else nobody. The process loses its capabilities, can gain
 * none, and is killed when the thread that forked it ends. With libseccomp, it can only compute,
 * and use the descriptors that it has or is sent.
 */
int confine_self(const struct confinement *confinement, struct error *err);
/* Half of the machine's memory, up to 4 GB. */
uint64_t usual_memory_limit(void);
