/* What perf takes for a stack, and for a sample. */
#pragma once

#include "capture/plan.h"

/* In nanoseconds; 0 if they cannot be measured. */
uint32_t stack_cost(const struct perf_settings *settings);
uint32_t sample_cost(const struct perf_settings *settings);
