/* churn CALLS WORK: allocates and frees that often, with so many steps of work between, and times
 * it. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

int main(int count, char **words)
{
	if (count != 3)
		return 2;
	long calls = atol(words[1]), work = atol(words[2]);
	double start = now_ms();

	for (long i = 0; i < calls; i++) {
		void *volatile block = malloc(16 + i % 200);

		for (volatile long step = 0; step < work; step++)
			;
		if (i % 100)
			free(block);
	}
	printf("known churn %ld: %.3f ms\n", calls, now_ms() - start);
	return 0;
}
