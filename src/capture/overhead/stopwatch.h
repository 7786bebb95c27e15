/* Times something short that ktr does, with tracing and without. */
#pragma once

#include <stdint.h>

/* A kernel function that call_kernel() reaches once, and that does next to nothing. */
#define CALLED_FUNCTION "__task_pid_nr_ns"

void call_kernel(void *unused);

/* Of one `act`, in nanoseconds, when nothing else gets in its way. */
uint64_t time_of(void (*act)(void *), void *context);
/* Never 0, which stands for no estimate. */
uint32_t time_added(uint64_t before, uint64_t after);
