/*
 * Joins a service, prints its pid, waits for the fifo GO to be opened, and calls getppid() N times.
 *   joiner GO N [name NAME | thread NAME | born CGROUP_FOLDER]
 */
#include <fcntl.h>
#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void *keep_name(void *name)
{
	prctl(PR_SET_NAME, name);
	pause();
	return NULL;
}

/* As systemd starts a service: no event tells of a move. */
static void be_born_in(const char *folder)
{
	struct clone_args arguments = {.flags = CLONE_INTO_CGROUP,
				       .exit_signal = SIGCHLD,
				       .cgroup = (uint64_t)open(folder, O_RDONLY)};
	long child = syscall(SYS_clone3, &arguments, sizeof(arguments));

	if (child)
		exit(wait(NULL) < 0);
}

int main(int count, char **words)
{
	const char *way = count > 4 ? words[3] : "";
	pthread_t thread;

	if (!strcmp(way, "name"))
		prctl(PR_SET_NAME, words[4]);
	if (!strcmp(way, "thread"))
		pthread_create(&thread, NULL, keep_name, words[4]);
	if (!strcmp(way, "born"))
		be_born_in(words[4]);
	printf("%ld\n", syscall(SYS_getpid));
	fclose(stdout);
	close(open(words[1], O_RDONLY));
	for (int left = atoi(words[2]); left; left--)
		syscall(SYS_getppid);
	return 0;
}
