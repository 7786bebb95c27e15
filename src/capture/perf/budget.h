/* Decides when a CPU switches too often for a whole stack each time, and when no longer. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Of one CPU. A zeroed one has its whole allowance. */
struct budget {
	uint64_t paid_at; /* when the switches so far will have been paid for */
	uint64_t counted_from;
	uint64_t count;
};

/* Counts a switch. True if it is more than the CPU can afford. */
bool budget_spend(struct budget *budget, uint64_t ts);
/* For a lean CPU, now and then. True once it has been calm for a while. */
bool budget_is_calm(struct budget *budget, uint64_t now);
