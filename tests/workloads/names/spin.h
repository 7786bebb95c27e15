#include <time.h>

static inline long cpu_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Repeats the statement that follows for so much CPU time. */
#define FOR_MS(ms) for (long end = cpu_ms() + (ms); cpu_ms() < end;)
