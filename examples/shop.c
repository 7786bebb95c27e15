/* The patient of docs/tutorial.md: each of its five jobs is slow for a different reason. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
#define CUSTOMERS 50000

/* NOLINTBEGIN(cppcoreguidelines-avoid-non-const-global-variables): its threads share these */
static volatile int customers[CUSTOMERS];
static pthread_mutex_t stock_lock = PTHREAD_MUTEX_INITIALIZER;
static char ledger[] = "/var/tmp/shop-XXXXXX";
/* NOLINTEND(cppcoreguidelines-avoid-non-const-global-variables) */

static double now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void run_beside(void *(*first)(void *), void *(*second)(void *))
{
	pthread_t threads[2];

	pthread_create(&threads[0], NULL, first, NULL);
	pthread_create(&threads[1], NULL, second, NULL);
	pthread_join(threads[0], NULL);
	pthread_join(threads[1], NULL);
}

static NOINLINE int find_customer(int id)
{
	int at = 0;

	while (at < CUSTOMERS - 1 && customers[at] != id)
		at++;
	return at;
}

static NOINLINE void send_invoices(void)
{
	for (int i = 0; i < 3000; i++)
		customers[find_customer(1)] = 0;
}

static void *audit(void *unused)
{
	int fd = open(ledger, O_RDONLY);

	prctl(PR_SET_NAME, "auditor");
	flock(fd, LOCK_EX);
	usleep(1500000);
	close(fd);
	return unused;
}

static NOINLINE void *check_out(void *unused)
{
	prctl(PR_SET_NAME, "checkout");
	for (int i = 0; i < 10; i++) {
		int fd = open(ledger, O_RDONLY);

		usleep(50000);
		flock(fd, LOCK_SH);
		close(fd);
	}
	return unused;
}

static void *play_music(void *unused)
{
	prctl(PR_SET_NAME, "music");
	for (int i = 0; i < 60; i++)
		usleep(5000);
	return unused;
}

static void *back_up(void *unused)
{
	prctl(PR_SET_NAME, "backup");
	if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1}))
		perror("shop: no real-time priority");
	for (int i = 0; i < 3; i++) {
		usleep(80000);
		for (double end = now_ms() + 100; now_ms() < end;)
			find_customer(1);
	}
	return unused;
}

static NOINLINE void print_receipt(void)
{
	usleep(300000);
}

static NOINLINE void take_from_stock(void)
{
	pthread_mutex_lock(&stock_lock);
	print_receipt();
	pthread_mutex_unlock(&stock_lock);
}

static void *sell(void *unused)
{
	prctl(PR_SET_NAME, "till");
	for (int i = 0; i < 3; i++) {
		take_from_stock();
		usleep(50000);
	}
	return unused;
}

static NOINLINE void save_order(int fd)
{
	if (write(fd, "one loaf\n", 9) != 9 || fsync(fd))
		perror(ledger);
}

static void stay_on_one_cpu(void)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
}

int main(int argc, char **argv)
{
	const char *job = argc == 2 ? argv[1] : "";
	int fd = mkstemp(ledger), status = 0;

	if (!strcmp(job, "invoices")) {
		send_invoices();
	} else if (!strcmp(job, "checkout")) {
		run_beside(audit, check_out);
	} else if (!strcmp(job, "music")) {
		stay_on_one_cpu();
		run_beside(play_music, back_up);
	} else if (!strcmp(job, "stock")) {
		run_beside(sell, sell);
	} else if (!strcmp(job, "orders")) {
		for (int i = 0; i < 40; i++)
			save_order(fd);
	} else {
		fputs("usage: shop invoices|checkout|music|stock|orders\n", stderr);
		status = 2;
	}
	unlink(ledger);
	return status;
}
