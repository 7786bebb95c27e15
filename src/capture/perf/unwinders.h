/*
 * An unwinder for each group of CPUs. The reader deals out jobs in time order, and then waits while
 * all work on their own threads: so they see the processes and objects at rest, without a lock.
 */
#pragma once

#include <semaphore.h>

#include "capture/perf/unwinder.h"
#include "capture/placement.h"

struct unwinder_thread {
	struct unwinder unwinder;
	struct unwinders *all;
	pthread_t thread;
	bool is_running; /* else the reader does its work, as it does for the first */
	sem_t go;
	bool has_failed;
	struct error failure;
};

/* Start one with `placement`. It must not move. */
struct unwinders {
	const struct placement *placement;
	struct sink *sink;
	ARRAY(struct unwinder_thread) threads;
	struct ids by_cpu; /* the index of its thread, plus one; 0 if not yet known */
	sem_t done;
	bool is_due; /* one has as many jobs as a round should */
	bool is_ending;
};

int unwinders_start(struct unwinders *all, struct objects *objects, struct sink *sink,
		    struct error *err);
/* Room for a job, which the caller fills in. NULL when out of memory. */
struct unwind_job *unwinders_add(struct unwinders *all, uint32_t cpu);
/* Does all the jobs, hands the sink the lanes that are full, and shows each job to `review`. */
int unwinders_run(struct unwinders *all, bool (*review)(void *, const struct unwind_job *),
		  void *context, struct error *err);
void unwinders_free(struct unwinders *all);
