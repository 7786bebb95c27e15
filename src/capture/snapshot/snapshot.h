/*
 * What /proc says of the recorded processes, and /sys of the machine, as events of the system
 * `ktr`. A subject is read if an analysis needs one of its events: once tracing is on, and before
 * COMMAND is let go.
 */
#pragma once

#include "capture/snapshot/events.h"

struct snapshot;

struct snapshot_subject {
	const struct snapshot_event *events; /* ends with a NULL name */
	/* Read again after this long, or later if that would take over 1% of a CPU. 0 for never. */
	uint64_t period_ns;
	/* `processes` are as /proc numbers them. Any may be gone at any moment. */
	void (*read)(struct snapshot *snapshot, const struct ids *processes);
	bool is_read_at_end;
	bool is_of_machine; /* it gets no processes */
};

extern const struct snapshot_subject descriptor_subject, lock_owner_subject, memory_subject,
	power_subject;

/* On the trace's clock. The processes run on, so an event may say when its reading began. */
uint64_t snapshot_now(struct snapshot *snapshot);
/* Whether this is the first reading of these processes. */
bool snapshot_is_first(const struct snapshot *snapshot);
/* Whether the process is COMMAND, which is still a copy of ktr that waits to exec. */
bool snapshot_is_held(const struct snapshot *snapshot, pid_t process);
/* Adds an event of that task, dated now, with a value for each field. */
void snapshot_add(struct snapshot *snapshot, const struct snapshot_event *event, pid_t task,
		  const struct snapshot_value *values);
/* Memory ran out. */
void snapshot_fail(struct snapshot *snapshot);
