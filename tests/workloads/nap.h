#pragma once

#include <sys/resource.h>
#include <unistd.h>

static __attribute__((noinline)) long switches(void)
{
	struct rusage usage;

	getrusage(1 /* RUSAGE_THREAD */, &usage);
	return usage.ru_nvcsw;
}

/* Leaves the CPU once. If the machine is held up after the timer is set, usleep() alone does not.
 */
#define SLEEP_US(us) for (long before = switches(); usleep(us), switches() == before;)

/* Surely sleeps: a timer may expire too soon, and the first call may wait for its code instead. */
#define NAP()                                    \
	for (long naps = 0, before; naps < 2;) { \
		before = switches();             \
		usleep(5000);                    \
		naps += switches() > before;     \
	}
