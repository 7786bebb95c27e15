/*
 * What a perf.data says of itself: its events, the machine, and the build ids. A file has that
 * around its records, and a pipe among them.
 */
#pragma once

#include "file/import.h"
#include "file/perf/counters.h"
#include "file/perf/records.h"

#define MAX_PERF_EVENTS 16384
#define PERF_NO_CPU UINT32_MAX
#define BUILD_ID_TEXT_SIZE 41

enum perf_role {
	PERF_LEFT_OUT,
	PERF_PROFILE, /* its samples are ktr:sample */
	PERF_COUNTER, /* they are events of the system `perf` */
	PERF_TRACEPOINT,
};

struct perf_event {
	struct perf_event_attr attr;
	struct counter_name name;
	struct ids cpus; /* that it was opened on, with repeats */
	enum perf_role role;
	uint16_t kind; /* of a counter's or a tracepoint's events */
};

/* One of an event's descriptors. */
struct perf_id {
	struct perf_event *event;
	uint32_t cpu;
};

/* Whose a record is. What it does not say is 0, or PERF_NO_CPU. */
struct perf_origin {
	const struct perf_event *event; /* NULL if unknown */
	struct perf_task task;
	uint64_t ts;
	uint32_t cpu;
};

struct build_id {
	char hex[BUILD_ID_TEXT_SIZE];
	bool is_ambiguous; /* its path has had several */
};

/* Start one with `import`. */
struct perf_header {
	struct import *import;
	bool is_pipe, is_folder, has_filter;
	uint64_t data_at, data_end;
	ARRAY(struct perf_event *) events;
	struct map ids;       /* to struct perf_id */
	struct map build_ids; /* by the address of a path in `paths` */
	struct intern paths;
	enum coverage coverage;
	struct ids pids;
	uint64_t wall_ns, wall_ts; /* a time since 1970, and the same on the trace's clock */
};

/* Reads all but the records. Damage that leaves them readable goes to the faults. */
int perf_header_read(struct perf_header *header, struct error *err);
/* Takes any record, and learns from those that describe the recording. */
int perf_header_note(struct perf_header *header, struct bytes record, struct error *err);
/* The formats of tracepoints, as a trace.dat has them. */
int perf_header_read_formats(struct perf_header *header, uint64_t offset, uint64_t size,
			     struct error *err);
void perf_header_free(struct perf_header *header);

/* Of one of the kernel's records. */
struct perf_origin perf_origin_of(const struct perf_header *header, struct bytes record);
struct build_id build_id_in_hex(struct bytes bytes);
/* "" if the file has none for that path, or several. */
const char *perf_header_build_id(const struct perf_header *header, const char *path);

/* Between the two files of this. */
int perf_add_event(struct perf_header *header, struct bytes attr, struct bytes ids,
		   struct error *err);
void perf_name_events(struct perf_header *header, struct cursor *in);
bool perf_note_id_index(struct perf_header *header, struct cursor *in);
struct bytes perf_read_text(struct cursor *in);
