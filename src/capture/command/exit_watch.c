#include "capture/command/exit_watch.h"

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

#include "base/io.h"
#include "base/units.h"

/* A task has its last events after others are told of its end. */
#define AFTERLIFE_NS (10 * NS_PER_MS)

struct exit_watch {
	pthread_t thread;
	int process, bell;
	_Atomic uint64_t ended_ns;
};

static void *await_exit(void *argument)
{
	struct exit_watch *watch = argument;
	struct pollfd waits[] = {{watch->process, POLLIN}, {watch->bell, POLLIN}};

	while (poll(waits, COUNT_OF(waits), -1) < 0 && errno == EINTR)
		continue;
	if (waits[0].revents & POLLIN)
		watch->ended_ns = monotonic_ns() + AFTERLIFE_NS;
	return NULL;
}

static void release(struct exit_watch *watch)
{
	close_at(&watch->process);
	close_at(&watch->bell);
	free(watch);
}

struct exit_watch *exit_watch_start(pid_t pid)
{
	struct exit_watch *watch = calloc(1, sizeof(*watch));

	if (!watch)
		return NULL;
	watch->process = (int)syscall(SYS_pidfd_open, pid, 0);
	watch->bell = eventfd(0, EFD_CLOEXEC);
	if (watch->process >= 0 && watch->bell >= 0 &&
	    !pthread_create(&watch->thread, NULL, await_exit, watch))
		return watch;
	release(watch);
	return NULL;
}

uint64_t exit_watch_ago(const struct exit_watch *watch)
{
	uint64_t ended = watch ? watch->ended_ns : 0, now = monotonic_ns();

	return ended && ended < now ? now - ended : 0;
}

void exit_watch_free(struct exit_watch *watch)
{
	if (!watch)
		return;
	eventfd_write(watch->bell, 1);
	pthread_join(watch->thread, NULL);
	release(watch);
}
