/*
 * dependent SHAPE FACTOR: threads and processes that wait for each other in some way, with
 * hot() doing only a FACTORth of its work. A unit of work is about a millisecond.
 * dependent hot|cold FACTOR UNITS: one job, for make.
 */
#define _GNU_SOURCE
#include <netinet/in.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define ROUNDS_PER_UNIT 600000
#define MOST_THREADS 8
#define ITEMS 200
#define PAGE 4096

#define WORK(units)                                                               \
	for (unsigned long left = (units)*ROUNDS_PER_UNIT, x = 1; left; left--) { \
		x = x * 6364136223846793005UL + 1;                                \
		__asm__ volatile("" : "+r"(x));                                   \
	}

static double factor;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static int taken, queued;

static __attribute__((noinline)) void hot(double units)
{
	WORK(units / factor)
}

static __attribute__((noinline)) void cold(double units)
{
	WORK(units)
}

static void need(int is_fine)
{
	if (is_fine)
		return;
	perror("dependent");
	exit(1);
}

/* Each gets its number, or NULL for the first. */
static void in_threads(long count, void *(*work)(void *))
{
	pthread_t threads[MOST_THREADS];

	for (long i = 0; i < count; i++)
		need(!pthread_create(&threads[i], NULL, work, (void *)i));
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

static void *longer_side(void *number)
{
	number ? cold(400) : hot(600);
	return NULL;
}

static void *shorter_side(void *number)
{
	number ? cold(500) : hot(350);
	return NULL;
}

static void join(void)
{
	in_threads(2, longer_side);
}

static void shadow(void)
{
	in_threads(2, shorter_side);
}

static void share(void)
{
	pthread_t helper;

	need(!pthread_create(&helper, NULL, longer_side, &helper));
	hot(600);
	pthread_join(helper, NULL);
	cold(150);
}

static void *take_phases(void *number)
{
	for (int i = 0; i < ITEMS / 2; i++) {
		(i % 3 == 0) == !number ? cold(3) : hot(5);
		pthread_barrier_wait(&barrier);
	}
	return NULL;
}

static void phases(void)
{
	pthread_barrier_init(&barrier, NULL, 2);
	in_threads(2, take_phases);
}

static void *contend(void *number)
{
	for (int i = 0; i < ITEMS / 2; i++) {
		pthread_mutex_lock(&mutex);
		hot(3);
		pthread_mutex_unlock(&mutex);
		cold(2);
	}
	return NULL;
}

static void lock(void)
{
	in_threads(2, contend);
}

static void *take_jobs(void *number)
{
	for (int job; (job = __atomic_fetch_add(&taken, 1, __ATOMIC_RELAXED)) < ITEMS;)
		job % 3 ? cold(3) : hot(12);
	return NULL;
}

static void pool(void)
{
	in_threads(MOST_THREADS, take_jobs);
}

static void change_queue(int unless, int change)
{
	pthread_mutex_lock(&mutex);
	while (queued == unless)
		pthread_cond_wait(&changed, &mutex);
	queued += change;
	pthread_mutex_unlock(&mutex);
	pthread_cond_signal(&changed);
}

static void *produce_or_consume(void *consumes)
{
	for (int i = 0; i < ITEMS; i++) {
		if (consumes) {
			change_queue(0, -1);
			hot(3);
		} else {
			cold(1.5);
			change_queue(4, 1);
		}
	}
	return NULL;
}

static void queue(void)
{
	in_threads(2, produce_or_consume);
}

/* Either end may be -1. */
static void start_stage(int from, int to, void (*work)(double), double units)
{
	char item[PAGE] = "";

	if (fork())
		return;
	for (int i = 0; i < ITEMS; i++) {
		need(from < 0 || read(from, item, PAGE) == PAGE);
		work(units);
		need(to < 0 || write(to, item, PAGE) == PAGE);
	}
	exit(0);
}

static void wait_for_children(void)
{
	while (wait(NULL) > 0)
		;
}

static void pipeline(void)
{
	int first[2], second[2];

	need(!pipe(first) && !pipe(second));
	start_stage(-1, first[1], cold, 1.5);
	start_stage(first[0], second[1], hot, 3);
	start_stage(second[0], -1, cold, 0.3);
	wait_for_children();
}

static void start_client(int fd)
{
	char byte = 0;

	if (fork())
		return;
	for (int i = 0; i < ITEMS / 2; i++) {
		cold(2);
		need(write(fd, &byte, 1) == 1 && read(fd, &byte, 1) == 1);
	}
	exit(0);
}

static void serve(const int *fds, int clients)
{
	char byte;

	for (int i = 0; i < clients * ITEMS / 2; i++) {
		need(read(fds[i % clients], &byte, 1) == 1);
		hot(3);
		need(write(fds[i % clients], &byte, 1) == 1);
	}
	wait_for_children();
}

static void clients(void)
{
	int ours[2], ends[2];

	for (int i = 0; i < 2; i++) {
		need(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
		ours[i] = ends[0];
		start_client(ends[1]);
	}
	serve(ours, 2);
}

static void tcp(void)
{
	struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
	struct sockaddr *any = (struct sockaddr *)&address;
	socklen_t size = sizeof(address);
	int listener = socket(AF_INET, SOCK_STREAM, 0), theirs = socket(AF_INET, SOCK_STREAM, 0);

	need(!bind(listener, any, size) && !listen(listener, 1) &&
	     !getsockname(listener, any, &size) && !connect(theirs, any, size));
	int ours = accept(listener, NULL, NULL);

	start_client(theirs);
	serve(&ours, 1);
}

static void naps(void)
{
	for (int i = 0; i < ITEMS / 4; i++) {
		hot(4 + i % 5);
		usleep(4000);
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} shapes[] = {{"join", join},     {"shadow", shadow},     {"share", share},
		      {"phases", phases}, {"lock", lock},         {"pool", pool},
		      {"queue", queue},   {"pipeline", pipeline}, {"clients", clients},
		      {"tcp", tcp},       {"naps", naps}};

	if (argc < 3)
		return 2;
	factor = strtod(argv[2], NULL);
	if (argc > 3) {
		(strcmp(argv[1], "hot") != 0 ? cold : hot)(strtod(argv[3], NULL));
		return 0;
	}
	for (size_t i = 0; i < sizeof(shapes) / sizeof(*shapes); i++)
		if (!strcmp(argv[1], shapes[i].name)) {
			shapes[i].run();
			return 0;
		}
	return 2;
}
