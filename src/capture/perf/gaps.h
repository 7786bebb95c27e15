/* Gives perf events to the CPUs and tasks that turn out to lack them, and records what was missed.
 */
#pragma once

#include "capture/perf/cpu_watch.h"
#include "capture/perf/decode.h"

/* Processes that lacked events, with their offspring. */
struct family {
	struct ids processes;
	struct ids suspects; /* threads that lack events, unless a record of their birth follows */
	uint64_t tick;       /* older children do not belong to it */
	const char *cause;
	uint32_t cpu;
	uint64_t missed_from;
	bool is_refused; /* the kernel gives it no events */
};

/* Start one with `decoder`. */
struct gaps {
	struct decoder *decoder;
	struct cpu_watch cpus;
	ARRAY(struct family) families;
};

/* Before the taps are opened. */
int gaps_open(struct gaps *gaps, struct error *err);
/* For the tasks of -P that were born meanwhile: once forks are heard of, and once all are on. */
int gaps_choose_at_start(struct gaps *gaps, struct error *err);
int gaps_close_at_start(struct gaps *gaps, const struct ids *processes, struct error *err);
/* After the records up to `now` are translated. */
int gaps_mend(struct gaps *gaps, uint64_t now, struct error *err);
/* Takes up the chosen tasks that events bound to CPUs have missed. `now` is 0 at the end. */
int gaps_mend_chosen(struct gaps *gaps, uint64_t now, struct error *err);
/* Gives events to a process that has joined the recording, and to its new children. */
bool gaps_adopt(struct gaps *gaps, uint32_t process, uint64_t ts);
/* Records those that are still open. */
void gaps_finish(struct gaps *gaps);
void gaps_free(struct gaps *gaps);
