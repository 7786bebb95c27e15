/*
 * Threads whose stack is taken from outside if they stay asleep: those that slept before the
 * recording, and those whose switch left only an estimate or a part. That does not wake them.
 */
#pragma once

#include "capture/perf/processes.h"
#include "capture/perf/unwinder.h"

/* A sleep of twice this length is found, unless the recorder is held up. */
#define LONG_SLEEP_NS (5 * NS_PER_MS)

struct sleeper {
	struct perf_task task;
	uint64_t since; /* 0 if it was before the recording */
	bool has_registers;
	uint64_t registers[MAX_REGISTERS];
};

/* What a look from outside found. */
struct sleep {
	uint64_t ts; /* at which the thread was in it */
	uint32_t cpu;
	char state;
	struct buffer kernel; /* the lines of /proc/PID/stack, which has names and no addresses */
	struct taken_stack stack;
};

/* A zeroed one is empty. */
struct sleepers {
	struct map by_thread;
	struct buffer copy; /* of a stack */
};

/* In the place of the thread's last. `sample` may be NULL. False when out of memory. */
bool sleepers_add(struct sleepers *sleepers, struct perf_task task, uint64_t since,
		  const struct perf_sample *sample);
void sleepers_remove(struct sleepers *sleepers, uint32_t thread);
/* Removes the one that has slept the longest, if that began before `time`. */
bool sleepers_take(struct sleepers *sleepers, uint64_t time, struct sleeper *sleeper);
/* False if it is not asleep, or does not stay so meanwhile. */
bool sleepers_look(struct sleepers *sleepers, const struct sleeper *sleeper,
		   const struct taps *taps, struct objects *objects,
		   const struct mappings *mappings, struct sleep *sleep);
void sleepers_free(struct sleepers *sleepers);
