/*
 * Older kernels, 5.10 among them, run the triggers of the system `syscalls` without the pid
 * filter, and those with a condition only while tracing is on.
 */
#pragma once

#include "capture/setup/event_set.h"
#include "capture/setup/instance.h"

/* Fails if this kernel would get one of the plan's triggers wrong in `instance`. */
int check_syscall_triggers(const struct plan *plan, const struct event_set *chosen,
			   const struct instance *instance, struct error *err);
/* Tries it. Triggers on uprobes had the same faults. */
bool syscall_triggers_are_faulty(struct journal *journal);
