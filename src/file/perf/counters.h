/* What perf sampled on, by the names that people give: alike in a perf.data and in its text. */
#pragma once

#include "base/bytes.h"

#define COUNTER_NAME_SIZE 64

struct counter_name {
	char text[COUNTER_NAME_SIZE];
};

/* "cycles" for "cycles:ppp", "cpu_core/cycles/P" or "cycles/period=9/". */
struct counter_name counter_name(struct bytes given);
/* The name of its events in the system `perf`: "page_faults". */
struct counter_name counter_event_name(const char *name);
/* Of several, the first with the highest rank makes the profile. */
int counter_rank(const char *name);

static inline bool counter_is_clock(const char *name)
{
	return ends_with(name, "-clock");
}
