/* The state of one conversion of a perf.data, shared by its parts. */
#pragma once

#include "file/outbox.h"
#include "file/perf/binaries.h"
#include "file/perf/kernel.h"
#include "file/perf/order.h"

struct perf_thread {
	char name[TASK_NAME_SIZE];
	uint32_t cpu;   /* where it was last seen */
	bool holds_cpu; /* one that is made up */
	bool has_exited;
};

/* A child shares its parent's until either changes. */
struct shared_mappings {
	struct mappings mappings;
	size_t users;
};

struct perf_process {
	struct shared_mappings *shared; /* NULL if it has none */
	bool is_stated;                 /* the trace has heard of those from before the recording */
};

/* By CPU. */
struct perf_cpu {
	bool is_held;
	int32_t current; /* by the last switch */
	uint64_t lost,
		lost_in_all; /* as the kernel has reported, and as perf summed up at the end */
};

/* What the first reading found. */
struct perf_survey {
	uint64_t first_ts;
	uint64_t throttled, unreadable, off_cpu;
	bool has_samples, has_switches, has_counts, has_aux;
	struct map traced_ids; /* in a pid namespace: perf's id for a thread to the tracepoints' */
	struct map deferred;   /* a cookie to its chain in `chains`: a count, then the addresses */
	struct intern chains;
};

struct conversion {
	struct import *import;
	struct meta *meta;
	struct perf_header header;
	struct perf_order order;
	struct perf_survey survey;
	struct perf_binaries binaries;
	struct perf_kernel kernel;
	struct outbox events, stacks; /* of the main buffer, and of the one for stacks */
	const struct machine *machine;

	struct map threads, processes;
	uint64_t mapping_count; /* made, copied or stated so far: bounds memory and time */
	ARRAY(struct perf_cpu) cpus;
	struct map counts; /* by the hash of an id and a stream: a group member's last value */
	const struct format *sched_switch; /* NULL if the trace has no switches */
	bool has_switch_tracepoint, has_events;
	bool has_tracepoints, lacks_cpus;
	struct taken_stack stack;
};

/* All that can fail here is an allocation, so these are false when out of memory. */

/* survey.c */
int conversion_survey(struct conversion *conversion, struct error *err);

/* declare.c: gives each event its role, and the trace its buffers and formats. */
int conversion_declare(struct conversion *conversion, struct error *err);

/* tasks.c */
int32_t traced_id(const struct conversion *conversion, uint32_t id);
struct perf_thread *perf_thread_of(struct conversion *conversion, uint32_t id);
/* Those of the process, which the trace then has too. */
const struct mappings *mappings_in_use(struct conversion *conversion, uint32_t process,
				       const struct occasion *at);
bool convert_mmap(struct conversion *conversion, struct bytes record, struct occasion *at);
bool convert_comm(struct conversion *conversion, struct bytes record, struct occasion *at);
bool convert_fork(struct conversion *conversion, struct bytes record, struct occasion *at);
void conversion_free_tasks(struct conversion *conversion);

/* samples.c */
bool convert_sample(struct conversion *conversion, struct bytes record,
		    const struct perf_event *event, struct occasion *at);

/* switches.c: perf's own records of switches become sched_switch events. */
int declare_switches(struct conversion *conversion, uint16_t id, struct error *err);
void convert_switch(struct conversion *conversion, struct bytes record, struct perf_task task,
		    const struct occasion *at);
bool convert_exit(struct conversion *conversion, struct bytes record, const struct occasion *at);
/* Gives a thread that runs a CPU to itself, where the records do not tell on which it was. */
bool make_up_cpu(struct conversion *conversion, struct perf_thread *thread);
/* Takes the tracepoint's own record. */
void note_traced_switch(struct conversion *conversion, struct bytes raw, uint32_t cpu);
