/* sleepers N: N threads all sleep in the kernel at once. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#define MOST_THREADS 1000

static void *sleep_a_while(void *everyone)
{
	pthread_barrier_wait(everyone);
	sleep(2);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[MOST_THREADS];
	pthread_barrier_t everyone;
	pthread_attr_t small;
	int count = atoi(argv[1]);

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 65536);
	pthread_barrier_init(&everyone, NULL, count);
	for (int i = 0; i < count; i++)
		if (i == MOST_THREADS ||
		    pthread_create(&threads[i], &small, sleep_a_while, &everyone))
			abort();
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
