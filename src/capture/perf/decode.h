/* Turns perf's records, which come in time order, into the trace's events. */
#pragma once

#include "capture/perf/processes.h"
#include "capture/perf/strays.h"

/* The last stack on a CPU that the kernel may send again. */
struct repeat {
	struct addresses streams; /* those that have sent it */
	struct buffer raw;
};

struct decoder {
	struct taps taps;
	struct objects objects;
	struct processes processes;
	struct strays strays;
	struct outbox outbox;

	/* Taps go on before the recording begins, and off after it ends. Any thread sets `until`.
	 */
	uint64_t from;
	_Atomic uint64_t until;

	/* What the trace has yet to hear of. */
	struct meta news;
	struct addresses fresh_kernel;
	struct symtab kernel_changes;

	struct map seen_kernel; /* those of `fresh_kernel` */
	struct map repeats;     /* by CPU */
	struct field new_task;  /* the child's id, in task:task_newtask */
	uint64_t throttled;
	uint64_t strangers; /* samples left out, of tasks that ftrace's id is not known for */
	struct taken_stack stack;
};

/* Without a `machine`, frame pointers are followed. */
void decoder_init(struct decoder *decoder, const struct machine *machine);
void decoder_free(struct decoder *decoder);

/* False when out of memory. `age_ns` is how long ago the record was written. */
bool translate(struct decoder *decoder, const struct ring *ring, struct bytes record,
	       uint64_t age_ns);
