/* The records that the taps put in the rings, taken apart. They point into the record. */
#pragma once

#include "capture/perf/proc.h"
#include "capture/perf/taps.h"
#include "symbols/symtab.h"
#include "symbols/unwind/unwind.h"

/* Ids are those of ktr's pid namespace, and 0 for a task outside it. */
struct perf_task {
	uint32_t process, thread;
};

struct perf_sample {
	const struct tap *tap;
	struct perf_task task;
	uint64_t stream; /* tells one thread's copy of an event from another's */
	uint64_t period;
	struct chain kernel, user;
	struct bytes raw; /* a tracepoint's record, as ftrace would have it */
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

uint32_t perf_record_type(struct bytes record);
uint64_t perf_record_time(struct bytes record);
/* The event that wrote it, or the one which that was inherited from; and the thread that ran. */
uint64_t perf_record_event(struct bytes record);
uint32_t perf_record_thread(struct bytes record);
/* Of PERF_RECORD_LOST. */
uint64_t perf_record_lost(struct bytes record);

/* These are false for a record that is too short. */
bool perf_read_sample(struct bytes record, const struct taps *taps, struct perf_sample *sample);
bool perf_read_mmap(struct bytes record, struct perf_task *task, struct mapped_file *file);
bool perf_read_comm(struct bytes record, struct perf_comm *comm);
/* An exit has the same form, with the task as the child. */
bool perf_read_fork(struct bytes record, struct perf_fork *fork);
/* Code that is freed has no name. */
bool perf_read_ksymbol(struct bytes record, struct symbol *symbol);
