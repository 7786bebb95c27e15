/* sleepers N: N threads all sleep in recv() at once, for a second or more. */
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

struct shared {
	int sockets[2];
	sem_t started;
};

static void *wait_for_the_end(void *argument)
{
	struct shared *shared = argument;
	char byte;

	sem_post(&shared->started);
	recv(shared->sockets[0], &byte, 1, 0);
	return NULL;
}

int main(int argc, char **argv)
{
	int count = atoi(argv[1]);
	pthread_t *threads = calloc(count, sizeof(*threads));
	pthread_attr_t small;
	struct shared shared;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 65536);
	sem_init(&shared.started, 0, 0);
	if (!threads || socketpair(AF_UNIX, SOCK_STREAM, 0, shared.sockets))
		abort();
	for (int i = 0; i < count; i++)
		if (pthread_create(&threads[i], &small, wait_for_the_end, &shared))
			abort();
	for (int i = 0; i < count; i++)
		sem_wait(&shared.started);
	sleep(1);
	close(shared.sockets[1]);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
