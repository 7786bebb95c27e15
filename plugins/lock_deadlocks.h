/* For locks.c: the table of deadlocks. */
#pragma once

#include <ktr/plugin.h>

/* A zeroed one is empty. */
struct deadlocks {
	struct kept_deadlock *first, *last;
};

void deadlocks_add(struct ktr_run *run, struct deadlocks *deadlocks,
		   const struct ktr_deadlock *deadlock);
void deadlocks_table(struct ktr_run *run, const struct deadlocks *deadlocks);
