/*
 * churn SECONDS: each 100 ms, 90 threads with names of their own and 10 processes come and go, and
 * each second a program runs from a new file in the current folder. Meanwhile one thread sleeps in
 * epoll_pwait for 2 s and a little more each time, and the count of those sleeps is printed.
 */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define THREADS 90
#define PROCESSES 10
#define ROUNDS_A_SECOND 10

static _Atomic int has_ended;
static _Atomic long tasks;

static void *live_briefly(void *unused)
{
	char name[16];

	snprintf(name, sizeof(name), "t%ld", ++tasks);
	prctl(PR_SET_NAME, name);
	return unused;
}

static void *sleep_long(void *count)
{
	struct epoll_event event;
	int nothing = epoll_create1(EPOLL_CLOEXEC);
	sigset_t all;

	/* SIGCHLD would cut a sleep short. */
	sigfillset(&all);
	for (long *sleeps = count; !has_ended; ++*sleeps)
		epoll_pwait(nothing, &event, 1, 2000 + (int)*sleeps, &all);
	return NULL;
}

static void start(char *path)
{
	pid_t child;

	if (posix_spawn(&child, path, NULL, NULL, (char *[]){path, NULL}, NULL))
		abort();
	tasks++;
}

static void start_a_copy(long number)
{
	char path[32];

	snprintf(path, sizeof(path), "./copy-%ld", number);
	int from = open("/proc/self/exe", O_RDONLY), to = open(path, O_WRONLY | O_CREAT, 0700);

	if (sendfile(to, from, NULL, 1 << 30) <= 0)
		abort();
	close(from);
	close(to);
	start(path);
	wait(NULL);
	unlink(path);
}

static void run_round(long number)
{
	pthread_t threads[THREADS];

	if (number % ROUNDS_A_SECOND == 0)
		start_a_copy(number);
	for (int i = 0; i < THREADS; i++)
		if (pthread_create(&threads[i], NULL, live_briefly, NULL))
			abort();
	for (int i = 0; i < PROCESSES; i++)
		start("/proc/self/exe");
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	while (wait(NULL) > 0)
		;
}

static long now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int main(int argc, char **argv)
{
	if (argc < 2)
		return 0;
	long sleeps = 0, end = now_ms() + 1000 * strtol(argv[1], NULL, 10);
	pthread_t sleeper;

	pthread_create(&sleeper, NULL, sleep_long, &sleeps);
	for (long round = 0, began; (began = now_ms()) < end; round++) {
		run_round(round);
		poll(NULL, 0, (int)MAX(began + 1000 / ROUNDS_A_SECOND - now_ms(), 0));
	}
	has_ended = 1;
	pthread_join(sleeper, NULL);
	printf("churn: %ld tasks, %ld sleeps\n", tasks, sleeps);
	return 0;
}
