/* Starts a thread at the first byte of its input. At the second, that thread naps three times. */
#include <pthread.h>
#include <stdio.h>

#include "../nap.h"

static void *latecomer(void *unused)
{
	getchar();
	for (int i = 0; i < 3; i++)
		SLEEP_US(100000);
	return unused;
}

int main(void)
{
	pthread_t thread;

	getchar();
	return pthread_create(&thread, NULL, latecomer, NULL) || pthread_join(thread, NULL);
}
