/* Uses an amount of CPU time, in the function that it is inlined into. */
#pragma once

#include <time.h>

#define TRACED __attribute__((noipa))

static inline __attribute__((always_inline)) double cpu_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static inline __attribute__((always_inline)) void burn(double ms)
{
	double end = cpu_ms() + ms;

	while (cpu_ms() < end)
		for (volatile int i = 0; i < 5000; i++)
			;
}
