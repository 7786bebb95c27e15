/* Turns perf's records, which come in time order, into the trace's events. */
#pragma once

#include "capture/perf/budget.h"
#include "capture/perf/chosen.h"
#include "capture/perf/sleepers.h"
#include "capture/perf/strays.h"
#include "capture/perf/unwinders.h"

/* The last stack on a CPU that the kernel may send again. */
struct repeat {
	struct addresses streams; /* those that have sent it */
	struct buffer raw;
};

struct decoded_cpu {
	struct repeat repeat;
	struct budget budget;
};

struct decoder {
	struct taps taps;
	struct objects objects;
	struct processes processes;
	struct chosen chosen;
	struct strays strays;
	struct unwinders unwinders;
	struct sleepers sleepers;
	struct outbox outbox; /* of the buffer `stacks` */
	struct outbox probes;
	bool has_stacks; /* or samples: else the trace hears nothing of tasks but their names */
	bool has_regions;
	bool looks_at_sleepers;
	bool lacks_switches; /* some were lost, and a thread may be asleep without a stack */

	/* Taps go on before the recording begins, and off after it ends. Any thread sets `until`.
	 */
	uint64_t from;
	_Atomic uint64_t until;

	/* What the trace has yet to hear of. */
	struct meta news;
	struct symtab kernel_changes;

	ARRAY(struct decoded_cpu) cpus;
	struct field new_task;             /* the child's id, in task:task_newtask */
	struct field prev_state, next_pid; /* in sched:sched_switch */
	uint32_t own_pid;
	uint64_t sample_period_ns;
	uint64_t gaps;
	uint64_t throttled;
	uint64_t strangers; /* samples left out, of tasks that ftrace's id is not known for */
};

/* Without a `machine`, frame pointers are followed. */
void decoder_init(struct decoder *decoder, const struct machine *machine);
void decoder_free(struct decoder *decoder);

/*
 * False when out of memory. `age_ns` is how long ago the record was written. It must stay in place
 * until decoder_settle().
 */
bool decode(struct decoder *decoder, const struct ring *ring, struct bytes record, uint64_t age_ns);
/* Unwinds the stacks of the records so far. Only then may the outboxes be sent. */
int decoder_settle(struct decoder *decoder, struct error *err);
/* From `since` until now, some stacks and samples, or some probes' events, were not taken. */
void decoder_add_gap(struct decoder *decoder, struct outbox *outbox, uint32_t cpu, uint32_t process,
		     const char *cause, uint64_t since);
void decoder_add_loss(struct decoder *decoder, const struct ring *ring, uint64_t count);
/* If they are wanted, all the mappings that a process has now. */
void decoder_add_regions(struct decoder *decoder, uint32_t process);
bool decoder_add_sleep(struct decoder *decoder, struct perf_task task, const struct sleep *sleep);

/* Between decode.c and decode_samples.c. */
bool decode_sample(struct decoder *decoder, struct bytes record, struct occasion *at);
void identify(const struct decoder *decoder, struct perf_task task, struct occasion *at);
bool note_thread(struct decoder *decoder, struct perf_task task, const struct occasion *at);
bool add_fork(struct decoder *decoder, struct perf_task child, const struct occasion *at);
