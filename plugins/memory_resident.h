/* For memory.c: each process's resident size over time, in a few steps however long the trace. */
#pragma once

#include <ktr/plugin.h>

struct resident_history {
	struct ktr_run *run;
	struct ktr_tally *processes;
	size_t count;
};

struct resident_history resident_make(struct ktr_run *run);
void resident_add(struct resident_history *history, const struct ktr_resident *resident);
void resident_tables(struct resident_history *history);

static inline uint64_t resident_total(const struct ktr_resident *resident)
{
	return resident->anonymous_bytes + resident->file_bytes + resident->shared_bytes;
}
