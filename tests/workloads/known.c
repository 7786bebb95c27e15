/*
 * Workloads whose right answer is known by construction, to hold a tracer's reports against.
 * Build: cc -O1 -g -fno-omit-frame-pointer -pthread known.c -o known
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "spin.h"

#define TRACED __attribute__((noipa))

static long count;
static int must_leave_cpu;
static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
static int ping[2], pong[2];

static double now_ms(void)
{
	struct timespec t;

	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1e3 + t.tv_nsec / 1e6;
}

static void in_threads(int threads, void *(*body)(void *))
{
	pthread_t ids[8];

	for (long i = 0; i < threads; i++)
		pthread_create(&ids[i], NULL, body, (void *)i);
	for (int i = 0; i < threads; i++)
		pthread_join(ids[i], NULL);
}

static TRACED long times_asleep(void)
{
	struct rusage usage;

	return must_leave_cpu && !getrusage(RUSAGE_SELF, &usage) ? usage.ru_nvcsw : -1;
}

/* If the machine is held up once the timer is set, the time is over before the task has slept. */
#define NAP(us) \
	for (long before = times_asleep(); usleep(us), before >= 0 && times_asleep() == before;)

TRACED void nap_short(void)
{
	NAP(20000);
}
TRACED void nap_long(void)
{
	NAP(60000);
}
TRACED long add(long a, long b)
{
	return a + b;
}
TRACED size_t greet(const char *name)
{
	return strlen(name);
}
TRACED int is_odd(int n);
TRACED int is_even(int n)
{
	return n == 0 ? 1 : !!is_odd(n - 1);
}
TRACED int is_odd(int n)
{
	return n == 0 ? 0 : !!is_even(n - 1);
}

/* A function would be a frame, even if it were inlined. */
#define burn_ms(ms) \
	FOR_MS (ms) \
		for (volatile int i = 0; i < 200000; i++)

TRACED void burn_major(void)
{
	burn_ms(75);
}
TRACED void burn_minor(void)
{
	burn_ms(25);
}

TRACED void update_ledger(void)
{
	pthread_mutex_lock(&ledger_lock);
	usleep(5000);
	pthread_mutex_unlock(&ledger_lock);
}

static void *syscall_storm(void *unused)
{
	for (long i = 0; i < count; i++)
		syscall(SYS_getppid);
	return unused;
}

static void *ping_pong(void *side)
{
	char byte = 0;

	prctl(PR_SET_NAME, side ? "pong side:1" : "ping side:0");
	for (long i = 0; i < count; i++) {
		if (side ? read(ping[0], &byte, 1) != 1 || write(pong[1], &byte, 1) != 1
			 : write(ping[1], &byte, 1) != 1 || read(pong[0], &byte, 1) != 1)
			abort();
	}
	return NULL;
}

static void *fight_for_mutex(void *unused)
{
	for (long i = 0; i < count; i++) {
		update_ledger();
		usleep(200);
	}
	return unused;
}

static void *fight_for_mmap_lock(void *unused)
{
	for (long i = 0; i < count; i++)
		munmap(mmap(NULL, 1 << 18, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0),
		       1 << 18);
	return unused;
}

static const char usage[] =
	"usage: known MODE N\n"
	"  syscalls  2 threads each call getppid N times\n"
	"  pingpong  2 threads, with a space and a colon in their names, pass a byte back and forth N times\n"
	"  naps      nap_short sleeps 20 ms 2N times, nap_long sleeps 60 ms N times\n"
	"  sleeps    the same, but each nap leaves the CPU exactly once, if need be in a second system call\n"
	"  noise     calls getppid every N ms, until it is killed\n"
	"  calls     N times each: add(i, 7), greet(\"world\"), is_even(10) (6 is_even and 5 is_odd calls)\n"
	"  burn      N rounds of 75 ms of CPU in burn_major and 25 ms in burn_minor\n"
	"  mutex     3 threads each hold ledger_lock for 5 ms N times, in update_ledger\n"
	"  mmaplock  4 threads each map and unmap N times, contending for the kernel's mmap_lock\n";

int main(int argc, char **argv)
{
	const char *mode = argc == 3 ? argv[1] : "";
	double start = now_ms();

	count = argc == 3 ? atol(argv[2]) : 0;
	if (!strcmp(mode, "syscalls")) {
		in_threads(2, syscall_storm);
	} else if (!strcmp(mode, "pingpong")) {
		if (pipe(ping) || pipe(pong))
			abort();
		in_threads(2, ping_pong);
	} else if (!strcmp(mode, "naps") || !strcmp(mode, "sleeps")) {
		must_leave_cpu = !strcmp(mode, "sleeps");
		for (long i = 0; i < count; i++)
			nap_short(), nap_short(), nap_long();
	} else if (!strcmp(mode, "noise")) {
		while (!usleep(count * 1000))
			syscall(SYS_getppid);
	} else if (!strcmp(mode, "calls")) {
		for (long i = 0; i < count; i++)
			add(i, 7), greet("world"), is_even(10);
	} else if (!strcmp(mode, "burn")) {
		for (long i = 0; i < count; i++)
			burn_major(), burn_minor();
	} else if (!strcmp(mode, "mutex")) {
		in_threads(3, fight_for_mutex);
	} else if (!strcmp(mode, "mmaplock")) {
		in_threads(4, fight_for_mmap_lock);
	} else {
		fputs(usage, stderr);
		return 2;
	}
	printf("known %s %ld: %.1f ms\n", mode, count, now_ms() - start);
	return 0;
}
