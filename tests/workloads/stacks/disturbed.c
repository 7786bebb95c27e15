/* Work that a recorder can disturb. Those modes that take a number time themselves. */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))
/* Work after a call keeps it from becoming a jump. */
#define AFTER_CALL() __asm__ volatile("" ::: "memory")

static double now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static double forks(long count)
{
	double start = now_ms();

	while (count--) {
		if (!fork())
			_exit(0);
		wait(NULL);
	}
	return now_ms() - start;
}

static double mallocs(long count)
{
	double start = now_ms();

	while (count--) {
		void *volatile block = malloc(64);

		free(block);
	}
	return now_ms() - start;
}

static void *nothing(void *unused)
{
	return unused;
}

/* The longest pthread_create() of those in so many milliseconds. */
static double threads(long ms)
{
	double end = now_ms() + ms, longest = 0;

	for (double start; (start = now_ms()) < end; usleep(1000)) {
		pthread_t thread;

		pthread_create(&thread, NULL, nothing, NULL);
		if (now_ms() - start > longest)
			longest = now_ms() - start;
		pthread_join(thread, NULL);
	}
	return longest;
}

KEPT static void await_line(void)
{
	char byte = 0;

	while (byte != '\n')
		if (read(0, &byte, 1) != 1)
			exit(0);
}

KEPT void probed(void)
{
	AFTER_CALL();
}

/* For each line of its input, whether probed() has been changed since the start. */
static void watch_code(void)
{
	const volatile unsigned char *code = (const void *)probed;

	for (unsigned char first = *code;; await_line()) {
		puts(*code == first ? "intact" : "patched");
		fflush(stdout);
	}
}

KEPT static void relay(const int *pipes)
{
	char byte = 0;

	for (double end = now_ms() + 0.01; now_ms() < end;)
		;
	if (write(pipes[1], &byte, 1) != 1 || read(pipes[0], &byte, 1) != 1)
		abort();
}

/* Each level takes a kilobyte of stack. */
KEPT static void descend(int levels, void (*then)(const int *), const int *pipes)
{
	volatile char ballast[1024];

	ballast[0] = 0;
	if (levels > 1)
		descend(levels - 1, then, pipes);
	else
		then(pipes);
	ballast[1] = ballast[0];
}

KEPT static void *ping(void *pipes)
{
	for (;;)
		descend(3, relay, pipes);
}

KEPT static void *pong(void *pipes)
{
	char byte;

	if (read(*(int *)pipes, &byte, 1) != 1)
		abort();
	for (;;)
		descend(3, relay, pipes);
}

KEPT static void long_wait(const int *unused)
{
	await_line();
	AFTER_CALL();
}

/* Two threads keep switching on one CPU. After a line, a third sleeps there until the next. */
static void switch_often(void)
{
	static int there[2], back[2], of_ping[2], of_pong[2];
	pthread_t thread;
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	if (sched_setaffinity(0, sizeof(one), &one) || pipe(there) || pipe(back))
		abort();
	of_ping[0] = back[0], of_ping[1] = there[1];
	of_pong[0] = there[0], of_pong[1] = back[1];
	pthread_create(&thread, NULL, ping, of_ping);
	pthread_create(&thread, NULL, pong, of_pong);
	await_line();
	descend(5, long_wait, NULL);
}

KEPT static void *hang_in_thread(void *unused)
{
	pause();
	return unused;
}

static void hang(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, hang_in_thread, NULL);
	descend(100, long_wait, NULL);
}

int main(int argc, char **argv)
{
	const char *mode = argv[1];

	if (argc > 2) {
		double (*work)(long) = !strcmp(mode, "forks")     ? forks
				       : !strcmp(mode, "mallocs") ? mallocs
								  : threads;

		printf("disturbed %s: %.3f ms\n", mode, work(atol(argv[2])));
	} else if (!strcmp(mode, "code")) {
		watch_code();
	} else if (!strcmp(mode, "call")) {
		for (int i = 0; i < 20; i++, forks(1))
			probed();
	} else if (!strcmp(mode, "switches")) {
		switch_often();
	} else {
		hang();
	}
	return 0;
}
