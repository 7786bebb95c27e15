/* The kernel's generic counters, by the names that perf gives them. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

#define DEFAULT_COUNTER "cpu-clock"

struct counter {
	const char *name;
	uint32_t type;
	uint64_t config;
};

/* NULL past the last. */
const struct counter *counter_at(size_t index);
/* An unknown name is a usage error. */
const struct counter *counter_find(const char *name, struct error *err);
/* Whether it counts nanoseconds of running time. */
bool counter_is_clock(const struct counter *counter);
