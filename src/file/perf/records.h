/*
 * perf's records taken apart, whether they come from a ring or from a perf.data. They have this
 * machine's byte order, and the results point into them.
 */
#pragma once

#include <linux/perf_event.h>

#include "base/cursor.h"
#include "file/outbox.h"

/* Ids are those of the recorder's pid namespace, and 0 for a task outside it. */
struct perf_task {
	uint32_t process, thread;
};

struct perf_sample {
	const struct perf_event_attr *attr;
	struct perf_task task;
	uint64_t ip;
	uint64_t stream; /* tells one thread's copy of an event from another's */
	uint64_t period;
	struct bytes counts;       /* of a group's events: each starts with its value and its id */
	struct chain kernel, user; /* aligned as the record is */
	uint64_t cookie;           /* of a later record that has the user's chain; or 0 */
	struct bytes raw;          /* a tracepoint's record, as ftrace would have it */
	struct bytes branches;     /* struct perf_branch_entry, the latest first */
	bool has_state;
	struct thread_state state;
};

struct perf_comm {
	struct perf_task task;
	const char *name;
	bool is_exec;
};

struct perf_fork {
	struct perf_task parent, child;
};

/* A record is at least as long as its header. */
static inline uint32_t perf_record_type(struct bytes record)
{
	return load_uint(record.data, 4, HOST_IS_BIG_ENDIAN);
}

static inline uint16_t perf_record_misc(struct bytes record)
{
	return load_uint(record.data + 4, 2, HOST_IS_BIG_ENDIAN);
}

struct cursor perf_record_body(struct bytes record);
struct perf_task perf_read_task(struct cursor *in);
/* Of PERF_RECORD_LOST. */
uint64_t perf_record_lost(struct bytes record);
/* How many bytes each event has in a sample's `counts`. */
size_t perf_count_size(const struct perf_event_attr *attr);

/* These are false for a record that is too short. Without a `machine`, a sample has no state. */
bool perf_read_sample(struct bytes record, const struct perf_event_attr *attr,
		      const struct machine *machine, struct perf_sample *sample);
void perf_kernel_frames(const struct perf_sample *sample, struct taken_stack *stack);
/* Of PERF_RECORD_MMAP or PERF_RECORD_MMAP2. */
bool perf_read_mmap(struct bytes record, struct perf_task *task, struct mapped_file *file);
bool perf_read_comm(struct bytes record, struct perf_comm *comm);
/* An exit has the same form, with the task as the child. */
bool perf_read_fork(struct bytes record, struct perf_fork *fork);
/* Code that is freed has no name. */
bool perf_read_ksymbol(struct bytes record, uint64_t ts, struct symbol *symbol);
