/*
 * churn SECONDS: each 10 ms, 8 threads with names of their own and one process come and go, and
 * each second a program runs from a new file in the current folder. Meanwhile one thread sleeps in
 * epoll_wait for 2 s and a little more each time, and the count of those sleeps is printed.
 */
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define THREADS 8
#define ROUNDS_A_SECOND 100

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

	for (long *sleeps = count; !has_ended; ++*sleeps)
		epoll_pwait(nothing, &event, 1, 2000 + 2 * (int)*sleeps, NULL);
	return NULL;
}

static void run(char *path)
{
	pid_t child;

	if (posix_spawn(&child, path, NULL, NULL, (char *[]){path, NULL}, NULL))
		abort();
	waitpid(child, NULL, 0);
	tasks++;
}

static void run_a_copy(long number)
{
	char path[32];

	snprintf(path, sizeof(path), "./copy-%ld", number);
	int from = open("/proc/self/exe", O_RDONLY), to = open(path, O_WRONLY | O_CREAT, 0700);

	if (sendfile(to, from, NULL, 1 << 30) <= 0)
		abort();
	close(from);
	close(to);
	run(path);
	unlink(path);
}

int main(int argc, char **argv)
{
	if (argc < 2)
		return 0;
	long sleeps = 0, seconds = strtol(argv[1], NULL, 10);
	pthread_t sleeper, threads[THREADS];
	time_t end = time(NULL) + seconds;

	pthread_create(&sleeper, NULL, sleep_long, &sleeps);
	for (long round = 0; time(NULL) < end; round++) {
		for (int i = 0; i < THREADS; i++)
			pthread_create(&threads[i], NULL, live_briefly, NULL);
		for (int i = 0; i < THREADS; i++)
			pthread_join(threads[i], NULL);
		round % ROUNDS_A_SECOND ? run("/proc/self/exe") : run_a_copy(round);
		usleep(1000000 / ROUNDS_A_SECOND);
	}
	has_ended = 1;
	pthread_join(sleeper, NULL);
	printf("churn: %ld tasks, %ld sleeps\n", tasks, sleeps);
	return 0;
}
