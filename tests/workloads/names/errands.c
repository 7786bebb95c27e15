/* Runs each of its words in turn. Naps and faults can be counted exactly. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../nap.h"
#include "../spin.h"

static __attribute__((noinline)) void spin(void)
{
	FOR_MS (300)
		for (volatile int i = 0; i < 100000; i++)
			;
}

static __attribute__((noinline)) void *nap(void *unused)
{
	for (int i = 0; i < 3; i++)
		SLEEP_US(50000);
	return unused;
}

static void fault(void)
{
	for (int i = 0; i < 5000; i++)
		*(char *)mmap(0, 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
}

static void await(const char *file)
{
	for (int tries = 0; access(file, F_OK) && tries < 6000; tries++)
		usleep(10000);
}

/* Each thread starts the next, until `file` exists. The last one naps. */
static void *relay(void *file)
{
	pthread_t next;

	pthread_detach(pthread_self());
	if (!access(file, F_OK)) {
		nap(NULL);
		exit(0);
	}
	usleep(20000);
	pthread_create(&next, NULL, relay, file);
	return NULL;
}

int main(int count, char **words)
{
	for (char **word = words + 1; *word; word++) {
		if (!strcmp(*word, "spin"))
			spin();
		else if (!strcmp(*word, "nap"))
			nap(NULL);
		else if (!strcmp(*word, "fault"))
			fault();
		else if (!strcmp(*word, "await"))
			await(*++word);
		else if (!strcmp(*word, "make"))
			fclose(fopen(*++word, "w"));
		else if (!strcmp(*word, "fork") && fork())
			wait(NULL);
		else if (!strcmp(*word, "relay") && !relay(*++word))
			pause();
	}
}
