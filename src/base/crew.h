/* Threads that run jobs ahead of one caller, who takes the results in an order of its own. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/util.h"

/* Part of a larger struct, which the caller must leave alone from crew_add() to crew_await(). */
struct job {
	void (*run)(struct job *job);
	struct job *next;
	bool is_pending;
};

struct crew;

/* Jobs start in the order added. With one core, or no threads to be had, crew_add() runs them. */
struct crew *crew_new(size_t most_threads);
void crew_add(struct crew *crew, struct job *job);
/* Returns at once for a job that was never added. */
void crew_await(struct crew *crew, struct job *job);
/* The same, but runs waiting jobs meanwhile: for jobs that may run beside one another. */
void crew_help_until(struct crew *crew, struct job *job);
/* Lets running jobs end, and drops the others. */
void crew_free(struct crew *crew);
DEFINE_AUTO(struct crew *, crew_free)

/* How many threads can run at once. */
size_t usable_cores(void);
