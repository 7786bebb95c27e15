/* The traced threads and processes, by their ids in ktr's pid namespace. */
#pragma once

#include "capture/perf/objects.h"
#include "file/outbox.h"

struct thread {
	int32_t traced_id; /* ftrace's; 0 until it is known */
	uint32_t process;  /* 0 until it is born or switches */
	bool is_noted;     /* the trace has its name */
	bool is_chosen;
	bool is_gone;
	bool defies_unwinding; /* its stack was cut even from outside */
	uint64_t switched_at;  /* by its last stack at a switch */
	char name[TASK_NAME_SIZE];
	/* In a pid namespace: the task that it has just made, until ftrace's id for that follows.
	 */
	uint32_t new_thread, new_process;
	/* map_pair(a tap's number, CPU) to the one event that is listened to, in the pointer. */
	struct map sources;
};

struct process {
	struct mappings mappings;
	uint32_t jit;
	uint64_t stated_at; /* when the trace last heard of all its mappings; 0 for never */
	bool is_stale;      /* its mappings are not to be trusted */
	bool is_in_exec;    /* its registers may still be those of the old program */
	bool is_chosen;
	bool is_held; /* the command, before its exec: a copy of ktr */
	bool is_gone;
	uint64_t forked_at; /* 0 if that was not seen */
	uint64_t lent_in;   /* the round in which a job last got its mappings, plus one */
};

/* Start one with `objects`. */
struct processes {
	struct objects *objects;
	bool ids_differ; /* from ftrace's, and must be learnt */
	bool has_gaps;   /* a fork may have been missed */
	struct map threads;
	struct map by_pid;
	uint64_t round;
	ARRAY(struct mappings) lent; /* replaced in this round, and still in use */
};

/* These make one that is new, and give NULL or false when out of memory. */
struct thread *processes_thread(struct processes *processes, uint32_t id);
struct process *processes_process(struct processes *processes, uint32_t id);
/* Fills in `mapping`, and adds it to the process. */
bool processes_map(struct processes *processes, const struct mapped_file *file,
		   struct mapping *mapping);
/* Replaces a process's mappings by what /proc shows. */
bool processes_scan(struct processes *processes, uint32_t id);
/* After a missed exec or mapping, what is known would give wrong names. */
void processes_distrust(struct processes *processes);
/* Finds a process, scanned anew if need be. It is NULL for one that is not followed. */
bool processes_current(struct processes *processes, uint32_t id, struct process **process);
bool processes_fork_process(struct processes *processes, uint32_t parent_id, uint32_t child_id);

/* Its mappings as they are now. They stay so, whatever the process does, until the round ends. */
struct mappings processes_lend(struct processes *processes, struct process *process);
void processes_end_round(struct processes *processes);

/* 0 if it is unknown. */
int32_t processes_traced_id(const struct processes *processes, uint32_t id);
/*
 * Forgets those that were gone at the last sweep already, and the objects that only they had. The
 * others' names are stated again at their next use.
 */
bool processes_sweep(struct processes *processes, uint64_t now);
void processes_free(struct processes *processes);
