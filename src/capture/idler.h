/*
 * Does a thread's work for it at idle priority, so that any task that wakes gets the CPU at once.
 * It is a thread of its own, as the scheduler holds idle time against a thread for seconds.
 */
#pragma once

#include "capture/placement.h"

struct idler;

/* NULL if ktr runs at a priority that was asked for, or could not get work out of starvation. */
struct idler *idler_open(const struct placement *placement, const struct cpu_group *group);
/*
 * Returns when the job is done. One that gets too little CPU is hurried within 10 ms, so it may
 * take locks. Then for a while, or without an idler, the caller runs jobs itself.
 */
void idler_run(struct idler *idler, void (*job)(void *), void *context);
void idler_close(struct idler *idler);
DEFINE_AUTO(struct idler *, idler_close)
