#include "capture/overhead/stopwatch.h"

#include <sys/syscall.h>

#include "base/io.h"
#include "base/units.h"

#define ROUNDS 8
#define ACTS_IN_A_ROUND 24

void call_kernel(void *unused)
{
	syscall(SYS_gettid);
}

uint64_t time_of(void (*act)(void *), void *context)
{
	uint64_t best = UINT64_MAX;

	for (int round = 0; round < ROUNDS; round++) {
		uint64_t start = monotonic_ns();

		for (int i = 0; i < ACTS_IN_A_ROUND; i++)
			act(context);
		uint64_t taken = monotonic_ns() - start;

		best = MIN(best, taken);
	}
	return best / ACTS_IN_A_ROUND;
}

uint32_t time_added(uint64_t before, uint64_t after)
{
	return after > before ? (uint32_t)MIN(after - before, NS_PER_S / 4) : 1;
}
