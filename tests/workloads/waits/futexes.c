/*
 * Three kinds of wait, one after another. Needs root.
 * - Three processes wait once for a mutex that each has at an address of its own.
 * - A thread waits in futex_waitv until `second_word` is woken, and then until its time is up.
 * - An urgent worker idles on the semaphore `jobs` three times.
 */
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHILDREN 3
#define JOBS 3

static uint32_t first_word, second_word;
static sem_t jobs;
static _Atomic pid_t waiter;

static void await_sleep_in(long call, pid_t task)
{
	char path[64], line[256] = "";

	snprintf(path, sizeof(path), "/proc/%d/syscall", task);
	while (strtol(line, NULL, 10) != call) {
		FILE *file = fopen(path, "r");

		if (!file || !fgets(line, sizeof(line), file))
			abort();
		fclose(file);
		usleep(1000);
	}
}

static pthread_mutex_t *map_mutex(int file)
{
	return mmap(NULL, sizeof(pthread_mutex_t), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
}

static void share_a_mutex(void)
{
	int file = memfd_create("mutex", 0);
	pthread_mutexattr_t shared;

	if (ftruncate(file, sizeof(pthread_mutex_t)))
		abort();
	pthread_mutex_t *mine = map_mutex(file);

	pthread_mutexattr_init(&shared);
	pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	pthread_mutex_init(mine, &shared);
	pthread_mutex_lock(mine);
	for (int i = 0; i < CHILDREN; i++) {
		pthread_mutex_t *theirs = map_mutex(file);
		pid_t child = fork();

		if (!child)
			_exit(pthread_mutex_lock(theirs) || pthread_mutex_unlock(theirs));
		await_sleep_in(SYS_futex, child);
	}
	pthread_mutex_unlock(mine);
	while (wait(NULL) > 0)
		;
}

static void *wait_for_either(void *unused)
{
	struct futex_waitv words[] = {{0, (uintptr_t)&first_word, FUTEX_32 | FUTEX_PRIVATE_FLAG},
				      {0, (uintptr_t)&second_word, FUTEX_32 | FUTEX_PRIVATE_FLAG}};

	waiter = gettid();
	syscall(SYS_futex_waitv, words, 2, 0, NULL, 0);
	syscall(SYS_futex_waitv, words, 2, 0, &(struct timespec){0}, CLOCK_MONOTONIC);
	return unused;
}

static void *work(void *unused)
{
	if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){30}))
		abort();
	waiter = gettid();
	for (int i = 0; i < JOBS; i++)
		sem_wait(&jobs);
	return unused;
}

static pthread_t start(void *(*body)(void *))
{
	pthread_t thread;

	waiter = 0;
	if (pthread_create(&thread, NULL, body, NULL))
		abort();
	while (!waiter)
		usleep(1000);
	return thread;
}

int main(void)
{
	share_a_mutex();
	pthread_t thread = start(wait_for_either);

	await_sleep_in(SYS_futex_waitv, waiter);
	syscall(SYS_futex, &second_word, FUTEX_WAKE_PRIVATE, 1);
	pthread_join(thread, NULL);
	sem_init(&jobs, 0, 0);
	thread = start(work);
	for (int i = 0; i < JOBS; i++) {
		await_sleep_in(SYS_futex, waiter);
		sem_post(&jobs);
	}
	return pthread_join(thread, NULL);
}
