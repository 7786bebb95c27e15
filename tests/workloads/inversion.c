/* On one CPU, "high" waits for a lock that "low" holds, while "medium" runs for 50 ms. Needs root.
 */
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "spin.h"

static pthread_mutex_t shared_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t is_held;

static void *low(void *unused)
{
	prctl(PR_SET_NAME, "low");
	pthread_mutex_lock(&shared_lock);
	sem_post(&is_held);
	pthread_mutex_unlock(&shared_lock);
	return unused;
}

static void *medium(void *unused)
{
	prctl(PR_SET_NAME, "medium");
	FOR_MS (50)
		;
	return unused;
}

static void *high(void *unused)
{
	prctl(PR_SET_NAME, "high");
	pthread_mutex_lock(&shared_lock);
	pthread_mutex_unlock(&shared_lock);
	return unused;
}

static pthread_t start(void *(*body)(void *), int priority)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, body, NULL) || pthread_setschedprio(thread, priority))
		abort();
	return thread;
}

int main(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(0, &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus) || sem_init(&is_held, 0, 0) ||
	    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){40}))
		abort();
	pthread_t holder = start(low, 10);

	sem_wait(&is_held);
	start(medium, 20);
	start(high, 30);
	return pthread_join(holder, NULL);
}
