/* The text of `perf script`: a line for each event, and under it one for each frame of its stack.
 */
#pragma once

#include "file/perf/counters.h"
#include "file/text/head.h"
#include "file/text/named_frames.h"

/* A zeroed one has seen no such line. */
struct perf_script {
	bool is_seen, has_tracepoints, has_other_counters;
	bool lacks_cpus, lacks_event_cpus; /* on any line, and on a tracepoint's */
	struct counter_name profile;       /* what its samples count */
	bool has_changed_profile;          /* so the first pass has to be repeated */
	uint32_t buffer;                   /* for stacks */
	struct outbox outbox;              /* only to lay records out */
	struct frame_namer namer;
	struct map names; /* a thread's id to its latest name in this pass, interned by the namer */

	/* The event whose frames may follow. */
	bool is_open;
	struct occasion at;
	bool is_sample;
	uint64_t period;
	uint16_t cause;
	struct taken_stack stack;
	struct buffer inlined; /* lines of frames that wait for the function that they are in */
};

bool is_perf_script_line(struct bytes line);
void perf_script_free(struct perf_script *script);
