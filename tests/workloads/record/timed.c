/* timed FUNCTION N: calls it N times, and prints a call's nanoseconds in the fastest round. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define ROUNDS 50
#define KEPT static __attribute__((noinline))

static volatile long sink;

KEPT void light(void)
{
	sink++;
}

KEPT void heavy(void)
{
	for (int i = 0; i < 20000; i++)
		sink++;
}

KEPT void both(void)
{
	for (int i = 0; i < 10; i++)
		light();
	heavy();
	sink++;
}

KEPT void kernel(void)
{
	sink += syscall(SYS_getpgid, 0);
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return 1e9 * (double)time.tv_sec + (double)time.tv_nsec;
}

int main(int count, char **words)
{
	void (*function)(void) = !strcmp(words[1], "light")  ? light
				 : !strcmp(words[1], "both") ? both
							     : kernel;
	long calls = atol(words[2]) / ROUNDS;
	double best = 1e18;

	for (int round = 0; round < ROUNDS; round++) {
		double start = now();

		for (long i = 0; i < calls; i++)
			function();
		double taken = now() - start;

		best = taken < best ? taken : best;
	}
	printf("%.1f\n", best / (double)calls);
	return 0;
}
