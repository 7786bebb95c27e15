#include "base/pool.h"

#include <pthread.h>
#include <sched.h>

#include "base/thread.h"

#define MOST_THREADS 8

struct pool {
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

struct pool *pool_new(size_t most_threads)
{
	struct pool *pool = calloc(1, sizeof(*pool));
	size_t cores = usable_cores();

	if (!pool)
		return NULL;
	pool->most = cores > 1 ? MIN(MIN(cores, most_threads), MOST_THREADS) : 0;
	pthread_mutex_init(&pool->lock, NULL);
	pthread_cond_init(&pool->has_work, NULL);
	pthread_cond_init(&pool->has_finished, NULL);
	return pool;
}

/* Called with the lock, which it lets go meanwhile. */
static void run_first(struct pool *pool)
{
	struct job *job = pool->first;

	pool->first = job->next;
	pthread_mutex_unlock(&pool->lock);
	job->run(job);
	pthread_mutex_lock(&pool->lock);
	job->is_pending = false;
	if (job == pool->awaited)
		pthread_cond_signal(&pool->has_finished);
}

static void *work(void *argument)
{
	struct pool *pool = argument;

	pthread_mutex_lock(&pool->lock);
	while (!pool->quits) {
		if (pool->first) {
			run_first(pool);
			continue;
		}
		pool->idle++;
		pthread_cond_wait(&pool->has_work, &pool->lock);
		pool->idle--;
	}
	pthread_mutex_unlock(&pool->lock);
	return NULL;
}

static void hire(struct pool *pool)
{
	if (start_thread_without_signals(&pool->threads[pool->count], work, pool))
		pool->most = pool->count;
	else
		pool->count++;
}

void pool_add(struct pool *pool, struct job *job)
{
	pthread_mutex_lock(&pool->lock);
	if (!pool->idle && pool->count < pool->most)
		hire(pool);
	if (pool->count) {
		job->next = NULL;
		job->is_pending = true;
		*(pool->first ? &pool->last->next : &pool->first) = job;
		pool->last = job;
	}
	pthread_mutex_unlock(&pool->lock);
	if (pool->count)
		pthread_cond_signal(&pool->has_work);
	else
		job->run(job);
}

void pool_await(struct pool *pool, struct job *job)
{
	pthread_mutex_lock(&pool->lock);
	pool->awaited = job;
	while (job->is_pending)
		pthread_cond_wait(&pool->has_finished, &pool->lock);
	pool->awaited = NULL;
	pthread_mutex_unlock(&pool->lock);
}

void pool_help_until(struct pool *pool, struct job *job)
{
	pthread_mutex_lock(&pool->lock);
	while (job->is_pending && pool->first)
		run_first(pool);
	pthread_mutex_unlock(&pool->lock);
	pool_await(pool, job);
}

void pool_rest(struct pool *pool)
{
	pthread_mutex_lock(&pool->lock);
	pool->quits = true;
	pthread_mutex_unlock(&pool->lock);
	pthread_cond_broadcast(&pool->has_work);
	for (size_t i = 0; i < pool->count; i++)
		pthread_join(pool->threads[i], NULL);
	pool->count = 0;
	pool->quits = false;
}

void pool_free(struct pool *pool)
{
	if (!pool)
		return;
	pool_rest(pool);
	pthread_cond_destroy(&pool->has_finished);
	pthread_cond_destroy(&pool->has_work);
	pthread_mutex_destroy(&pool->lock);
	free(pool);
}
