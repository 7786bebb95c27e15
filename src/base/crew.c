#include "base/crew.h"

#include <pthread.h>
#include <sched.h>

#include "base/thread.h"

#define MOST_THREADS 8

struct crew {
	pthread_t threads[MOST_THREADS];
	size_t count, most;
	pthread_mutex_t lock; /* guards all below, and the jobs' own members */
	pthread_cond_t has_work, has_finished;
	struct job *first, *last;
	const struct job *awaited;
	size_t idle;
	bool quits;
};

size_t usable_cores(void)
{
	cpu_set_t cpus;

	return sched_getaffinity(0, sizeof(cpus), &cpus) ? MOST_THREADS : CPU_COUNT(&cpus);
}

struct crew *crew_new(size_t most_threads)
{
	struct crew *crew = calloc(1, sizeof(*crew));
	size_t cores = usable_cores();

	if (!crew)
		return NULL;
	crew->most = cores > 1 ? MIN(MIN(cores, most_threads), MOST_THREADS) : 0;
	pthread_mutex_init(&crew->lock, NULL);
	pthread_cond_init(&crew->has_work, NULL);
	pthread_cond_init(&crew->has_finished, NULL);
	return crew;
}

/* Called with the lock, which it lets go meanwhile. */
static void run_first(struct crew *crew)
{
	struct job *job = crew->first;

	crew->first = job->next;
	pthread_mutex_unlock(&crew->lock);
	job->run(job);
	pthread_mutex_lock(&crew->lock);
	job->is_pending = false;
	if (job == crew->awaited)
		pthread_cond_signal(&crew->has_finished);
}

static void *work(void *argument)
{
	struct crew *crew = argument;

	pthread_mutex_lock(&crew->lock);
	while (!crew->quits) {
		if (crew->first) {
			run_first(crew);
			continue;
		}
		crew->idle++;
		pthread_cond_wait(&crew->has_work, &crew->lock);
		crew->idle--;
	}
	pthread_mutex_unlock(&crew->lock);
	return NULL;
}

static void hire(struct crew *crew)
{
	if (start_thread_without_signals(&crew->threads[crew->count], work, crew))
		crew->most = crew->count;
	else
		crew->count++;
}

void crew_add(struct crew *crew, struct job *job)
{
	pthread_mutex_lock(&crew->lock);
	if (!crew->idle && crew->count < crew->most)
		hire(crew);
	if (crew->count) {
		job->next = NULL;
		job->is_pending = true;
		*(crew->first ? &crew->last->next : &crew->first) = job;
		crew->last = job;
	}
	pthread_mutex_unlock(&crew->lock);
	if (crew->count)
		pthread_cond_signal(&crew->has_work);
	else
		job->run(job);
}

void crew_await(struct crew *crew, struct job *job)
{
	pthread_mutex_lock(&crew->lock);
	crew->awaited = job;
	while (job->is_pending)
		pthread_cond_wait(&crew->has_finished, &crew->lock);
	crew->awaited = NULL;
	pthread_mutex_unlock(&crew->lock);
}

void crew_help_until(struct crew *crew, struct job *job)
{
	pthread_mutex_lock(&crew->lock);
	while (job->is_pending && crew->first)
		run_first(crew);
	pthread_mutex_unlock(&crew->lock);
	crew_await(crew, job);
}

void crew_free(struct crew *crew)
{
	if (!crew)
		return;
	pthread_mutex_lock(&crew->lock);
	crew->quits = true;
	pthread_mutex_unlock(&crew->lock);
	pthread_cond_broadcast(&crew->has_work);
	for (size_t i = 0; i < crew->count; i++)
		pthread_join(crew->threads[i], NULL);
	pthread_cond_destroy(&crew->has_finished);
	pthread_cond_destroy(&crew->has_work);
	pthread_mutex_destroy(&crew->lock);
	free(crew);
}
