/* What the programs that plant faults for `ktr why` share. All their threads run on CPU 0. */
#pragma once

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "spin.h"

#define TRACED __attribute__((noinline))
#define FAULT_MS 200

static sem_t is_ready;
static int marker;

static void require(int is_done)
{
	if (!is_done) {
		perror("planted");
		exit(1);
	}
}

static void mark(const char *text)
{
	require(write(marker, text, strlen(text)) > 0);
}

static TRACED void burn(void)
{
	FOR_MS (FAULT_MS)
		for (volatile int i = 0; i < 200000; i++)
			;
}

/* Without a priority, an ordinary thread. */
static void become(const char *name, int priority)
{
	prctl(PR_SET_NAME, name);
	require(!sched_setscheduler(0, priority ? SCHED_FIFO : SCHED_OTHER,
				    &(struct sched_param){priority}));
}

/* Returns once the thread says that it is ready. */
static void start(void *(*body)(void *))
{
	pthread_t thread;

	require(!pthread_create(&thread, NULL, body, NULL) && !sem_wait(&is_ready));
}

static void set_up(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(0, &cpus);
	marker = open("/sys/kernel/tracing/trace_marker", O_WRONLY);
	require(!sched_setaffinity(0, sizeof(cpus), &cpus) && !sem_init(&is_ready, 0, 0));
	become("victim", 0);
}
