/* How much of the machine's memory the kernel's buffers may take. */
#pragma once

#include "base/error.h"
#include "capture/plan.h"

#define SMALLEST_PERF_RING (128 << 10)

uint64_t available_memory(void);

/* The bytes per CPU for each of `buffers` buffers: what the plan asks, if it fits, or a default. */
int choose_buffer_size(const struct plan *plan, unsigned buffers, uint64_t *size,
		       struct error *err);
uint64_t default_buffer_size(uint64_t free_memory, uint64_t lanes);
/* Of each CPU's perf ring: a power of two, up to `asked`, or if that is 0, to `usual`. */
size_t perf_ring_size(uint64_t asked, uint64_t usual, uint64_t free_memory, uint64_t cpus);
