/* What `ktr info` tells of a trace, and every JSON report repeats. Strings are borrowed. */
#pragma once

#include <stdint.h>

#include "base/array.h"

struct event_count {
	const char *name; /* "system:event" */
	uint64_t count;
	uint64_t cost_ns; /* of each, as estimated; 0 if unknown */
};

struct lane_info {
	const char *buffer;
	uint32_t cpu;
	uint64_t events, lost;
};

struct buffer_info {
	const char *name, *tracer;
	const char *covers; /* "machine" or "tasks"; NULL if the file does not say */
	const uint32_t *pids;
	size_t pid_count;
	uint64_t size_kb;
};

/* The pauses of one cause. */
struct pause_info {
	const char *cause; /* "tracing_off" */
	uint64_t count, time;
};

/* What the recording itself took. */
struct overhead_info {
	uint64_t recorder_ns, period_ns; /* CPU time within that time; the second is 0 if unknown */
	uint64_t tracing_ns;             /* the sum of the events' costs */
	bool has_tracing;
	bool is_partial; /* some events have no estimate */
	ARRAY(uint32_t) own_pids;
};

struct join_info {
	uint32_t pid;
	uint64_t at;
	uint64_t missed; /* UINT64_MAX for all of the process */
};

/* What a flight recorder saved the file for. */
struct incident_info {
	const char *when, *span; /* NULL if there is none */
	uint32_t pid;
	uint64_t start, end;
};

struct trace_info {
	const char *file_format;
	const char *kernel, *arch, *host, *clock, *command; /* NULL if unknown */
	bool is_nanoseconds;                                /* else times are ticks */
	bool lost_is_exact;                                 /* else at least that many */
	uint32_t cpus;
	uint64_t file_size, date_ns; /* 0 if unknown */
	uint64_t events, lost, missed_probes;
	uint64_t stack_gaps; /* times in which a CPU or a task gave no stacks or samples */
	uint64_t start, end;
	uint64_t
		all_cpus_from; /* later than `start` if some CPU's oldest events were overwritten */
	ARRAY(struct event_count) event_counts; /* largest first */
	ARRAY(struct lane_info) lanes;
	ARRAY(struct buffer_info) buffers;
	ARRAY(struct pause_info) pauses;
	char *pauses_text; /* the same for people, or NULL; owned */
	struct overhead_info overhead;
	ARRAY(struct join_info) joins; /* in order of time */
	uint64_t unwatched;            /* how often tasks may have joined unnoticed */
	char joins_text[256];
	struct incident_info incident;
	const struct strings *faults; /* none in a complete file */
};

void trace_info_free(struct trace_info *info);
