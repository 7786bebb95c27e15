/*
 * Faults for `ktr why` to find, each in one marked span among quick ones. Needs root.
 * Usage: planted hog|holder|chain|inversion, or planted disk DEVICE
 */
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
#define QUICK_SPANS 50
#define READS 50

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t is_ready, may_go;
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

static void *hog(void *unused)
{
	become("hog", 20);
	sem_post(&is_ready);
	sem_wait(&may_go);
	burn();
	return unused;
}

static TRACED void nap_with_lock(void)
{
	pthread_mutex_lock(&table_lock);
	sem_post(&is_ready);
	sem_wait(&may_go);
	usleep(FAULT_MS * 1000);
	pthread_mutex_unlock(&table_lock);
}

static void *holder(void *unused)
{
	become("holder", 0);
	nap_with_lock();
	return unused;
}

static void *low(void *unused)
{
	become("low", 10);
	pthread_mutex_lock(&table_lock);
	sem_post(&is_ready);
	pthread_mutex_unlock(&table_lock);
	return unused;
}

static TRACED void look_up(void)
{
	pthread_mutex_lock(&table_lock);
	pthread_mutex_unlock(&table_lock);
}

static TRACED void fetch(int from)
{
	char byte;

	require(read(from, &byte, 1) == 1);
}

/* Returns a pipe that a new process writes to, once it has read `from` and perhaps worked. */
static int add_link(const char *name, int from, int works)
{
	int ends[2];

	require(!pipe(ends));
	if (fork())
		return ends[0];
	become(name, works ? 0 : 20);
	fetch(from);
	if (works)
		burn();
	_exit(write(ends[1], "", 1) != 1);
}

static void wait_for_chain(void)
{
	int go[2];

	require(!pipe(go));
	become("victim", 30);
	int answer = add_link("middle", add_link("last", go[0], 1), 0);

	mark("B|0|request");
	require(write(go[1], "", 1) == 1);
	fetch(answer);
}

static TRACED void load(const char *device)
{
	static char block[8192] __attribute__((aligned(4096)));
	int fd = open(device, O_RDONLY | O_DIRECT);

	memset(block, 1, sizeof(block));
	become("victim", 30);
	mark("B|0|request");
	for (int i = 0; i < READS; i++)
		require(read(fd, block, sizeof(block)) == sizeof(block));
}

static void wait_for_thread(const char *fault)
{
	if (!strcmp(fault, "inversion"))
		become("victim", 30);
	start(!strcmp(fault, "holder") ? holder : hog);
	if (!strcmp(fault, "inversion"))
		start(low);
	mark("B|0|request");
	sem_post(&may_go);
	look_up();
}

int main(int argc, char **argv)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(0, &cpus);
	marker = open("/sys/kernel/tracing/trace_marker", O_WRONLY);
	require(argc > 1 && !sched_setaffinity(0, sizeof(cpus), &cpus));
	require(!sem_init(&is_ready, 0, 0) && !sem_init(&may_go, 0, 0));
	become("victim", 0);
	for (int i = 0; i < QUICK_SPANS && argc == 2; i++) {
		mark("B|0|request");
		look_up();
		mark("E");
	}
	if (argc > 2)
		load(argv[2]);
	else if (!strcmp(argv[1], "chain"))
		wait_for_chain();
	else
		wait_for_thread(argv[1]);
	mark("E");
	return 0;
}
