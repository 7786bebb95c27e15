/* Threads that run jobs ahead of one caller, who takes the results in an order of its own. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/util.h"

/* Part of a larger struct, which the caller must leave alone from pool_add() to pool_await(). */
struct job {
	void (*run)(struct job *job);
	struct job *next;
	bool is_pending;
};

struct pool;

/* Jobs start in the order added. With one core, or no threads to be had, pool_add() runs them. */
struct pool *pool_new(size_t most_threads);
void pool_add(struct pool *pool, struct job *job);
/* Returns at once for a job that was never added. */
void pool_await(struct pool *pool, struct job *job);
/* The same, but runs waiting jobs meanwhile: for jobs that may run beside one another. */
void pool_help_until(struct pool *pool, struct job *job);
/* With no job pending: ends the threads until the next one, so that the process may fork. */
void pool_rest(struct pool *pool);
/* Lets running jobs end, and drops the others. */
void pool_free(struct pool *pool);
DEFINE_AUTO(struct pool *, pool_free)

/* How many threads can run at once. */
size_t usable_cores(void);
