/* Sleeps in a callback of libc's, in a thread, and under stdio: musl has no unwind tables there. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "../nap.h"

#define CALLED __attribute__((noinline))

static CALLED int nap(void)
{
	NAP();
	return 1;
}

static int compare(const void *left, const void *right)
{
	return nap() - 1;
}

static ssize_t write_slowly(void *cookie, const char *text, size_t size)
{
	return size ? nap() * size : 0;
}

static void *in_thread(void *unused)
{
	return nap() ? NULL : unused;
}

int main(void)
{
	FILE *slow = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_slowly});
	int items[2] = {0};
	pthread_t thread;

	qsort(items, 2, sizeof(*items), compare);
	setbuf(slow, NULL);
	fprintf(slow, "%d", items[0]);
	pthread_create(&thread, NULL, in_thread, NULL);
	return pthread_join(thread, NULL);
}
