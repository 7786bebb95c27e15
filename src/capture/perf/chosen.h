/*
 * Which tasks a recording is of. Events that are bound to CPUs tell of all, and nothing of the
 * others may reach the file. Ids are those of ktr's pid namespace.
 */
#pragma once

#include "capture/perf/processes.h"
#include "capture/perf/taps.h"

/* Start one with `processes` and `taps`. */
struct chosen {
	struct processes *processes;
	struct taps *taps;
	struct pid_filter filter;
	uint64_t filtered_at;
	unsigned doublings;   /* of the filter's shortest life */
	uint64_t first_tick;  /* older children of the chosen are not chosen for that reason */
	uint64_t unseen_from; /* since then, a fork may have been missed; else 0 */
	uint64_t missed_from; /* since then, a chosen task has had no stacks; else 0 */
};

/* Before the taps are opened. These are false when out of memory. */
bool chosen_open(struct chosen *chosen, const struct part_targets *targets);
/* A process that is there, with its threads. `ts` is since when it should have been. */
bool chosen_add(struct chosen *chosen, uint32_t process, uint64_t ts);
/* Once ftrace's id for a thread of a chosen process is known. */
void chosen_note_thread(struct chosen *chosen, struct thread *thread, uint64_t ts);
/* A task that is not chosen was born with this id. */
void chosen_forget(struct chosen *chosen, uint32_t id);
/* Finds the tasks whose births were missed, and renews the kernel's filter, if either is due. */
int chosen_update(struct chosen *chosen, uint64_t now, struct error *err);
void chosen_free(struct chosen *chosen);

static inline bool chosen_is_everyone(const struct chosen *chosen)
{
	return chosen->taps->targets->whole_machine || !chosen->taps->by_cpu;
}

static inline bool chosen_has(const struct chosen *chosen, uint32_t id)
{
	const struct process *process = map_get(&chosen->processes->by_pid, id);

	return chosen_is_everyone(chosen) || (process && process->is_chosen);
}
