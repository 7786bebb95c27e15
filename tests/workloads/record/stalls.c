/*
 * stalls CALLS [N:MS]...: calls handle_request(0) to handle_request(CALLS - 1), of which call N
 * sleeps for MS milliseconds. With CALLS of 0 it calls until it is killed, a millisecond apart.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TRACED __attribute__((noinline, used))

static char **stalls;

static TRACED void wait_for_backend(long ms)
{
	usleep(ms * 1000);
	syscall(SYS_getpid);
}

static TRACED long handle_request(long number)
{
	for (char **stall = stalls, *ms; *stall; stall++)
		if (strtol(*stall, &ms, 10) == number && *ms)
			wait_for_backend(strtol(ms + 1, NULL, 10));
	/* An event that tells which call it is from. */
	return syscall(SYS_lseek, -1, number, SEEK_SET);
}

int main(int argc, char **argv)
{
	if (argc < 2)
		return 2;
	long calls = strtol(argv[1], NULL, 10);

	stalls = argv + 2;
	for (long i = 0; !calls || i < calls; i++) {
		handle_request(i);
		if (!calls)
			usleep(1000);
	}
	return 0;
}
