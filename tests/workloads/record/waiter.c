/*
 * waiter N: makes the file "ready", and waits for the file "go". Then each of four tasks calls
 * getppid N times: the main thread, an old thread, a new thread and a new child.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void *wait_and_call(void *count)
{
	while (access("go", F_OK))
		usleep(20000);
	for (long i = 0; i < *(const long *)count; i++)
		syscall(SYS_getppid);
	return NULL;
}

int main(int argc, char **argv)
{
	long count = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
	pthread_t early, late;

	pthread_create(&early, NULL, wait_and_call, &count);
	close(creat("ready", 0644));
	wait_and_call(&count);
	pthread_create(&late, NULL, wait_and_call, &count);
	if (!fork()) {
		wait_and_call(&count);
		_exit(0);
	}
	pthread_join(early, NULL);
	pthread_join(late, NULL);
	return wait(NULL) < 0;
}
