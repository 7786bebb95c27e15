/* Uses an amount of CPU time, and gets its samples even where the machine is stopped meanwhile. */
#pragma once

#include <time.h>

/* An emulator's clocks go on while its host stops it. So a longer round counts as this long. */
#define LONGEST_ROUND_MS 5

struct spin {
	double left_ms, last_ms;
};

/* These are macros, as inlined functions would be frames in the workloads' stacks. */
#define cpu_ms()                                              \
	({                                                    \
		struct timespec now;                          \
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now); \
		now.tv_sec * 1e3 + now.tv_nsec / 1e6;         \
	})

#define end_round(spin)                                                                     \
	({                                                                                  \
		double took_ms = cpu_ms() - (spin)->last_ms;                                \
		(spin)->left_ms -= took_ms < LONGEST_ROUND_MS ? took_ms : LONGEST_ROUND_MS; \
		(spin)->last_ms += took_ms;                                                 \
	})

/* Repeats the statement that follows, which takes a millisecond or less, for so much CPU time. */
#define FOR_MS(ms) \
	for (struct spin spun = {(double)(ms), cpu_ms()}; spun.left_ms > 0; end_round(&spun))
