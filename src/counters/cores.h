/*
 * On a hybrid machine, each kind of core has its own PMU. A hardware event that follows a task to
 * any CPU counts on one kind only, so it takes several events to make one count.
 */
#pragma once

#include "base/units.h"

#define PMU_FOLDER "/sys/bus/event_source/devices"

/* One of those events. `cpu` is -1 for any. */
struct count_part {
	uint64_t config;
	int cpu;
};

struct count_parts {
	struct count_part *items;
	size_t count;
	size_t capacity;
};

/* These are false when out of memory. The types of the PMUs that belong to cores, in order. */
bool list_core_pmus(const char *folder, struct ids *types);
/* One part, unless the counter needs more. */
bool parts_by_pmu(uint32_t type, uint64_t config, const struct ids *pmus,
		  struct count_parts *parts);
/* For a kernel that cannot name a PMU in a generic event, but finds the one of a given CPU. */
bool parts_by_cpu(uint64_t config, const struct ids *cpus, struct count_parts *parts);
