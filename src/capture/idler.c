#include "capture/idler.h"

#include <poll.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <time.h>

#include "base/io.h"
#include "base/thread.h"
#include "base/units.h"

/* A job must have a CPU for half of each such time. */
#define PATIENCE_MS 10
/* After each failure in a row, the next try waits twice as long. */
#define FIRST_RESPITE_NS (250 * NS_PER_MS)
#define LONGEST_RESPITE_NS (8 * NS_PER_S)

struct idler {
	const struct placement *placement;
	const struct cpu_group *group;
	pthread_t thread;
	clockid_t cpu_clock;
	bool is_running;
	int bell, done; /* eventfds */
	uint64_t respite_ns, retry_at;

	void (*job)(void *);
	void *context;
	_Atomic bool is_offered; /* whoever clears it runs the job */
	_Atomic bool quits;
};

static void await(int fd)
{
	eventfd_t count;

	TEMP_FAILURE_RETRY(eventfd_read(fd, &count));
}

static void *serve(void *argument)
{
	struct idler *idler = argument;

	pthread_setname_np(pthread_self(), "ktr-idle");
	take_place(idler->placement, 0, idler->group, URGENCY_NORMAL);
	eventfd_write(idler->done, 1);
	for (await(idler->bell); !idler->quits; await(idler->bell)) {
		if (atomic_exchange(&idler->is_offered, false)) {
			idler->job(idler->context);
			eventfd_write(idler->done, 1);
		}
	}
	return NULL;
}

/* At any niceness it would first have to make up for its idle time. */
static bool hurry(const struct idler *idler)
{
	return !pthread_setschedparam(idler->thread, SCHED_FIFO,
				      &(struct sched_param){.sched_priority = 1});
}

static bool calm(const struct idler *idler)
{
	return !pthread_setschedparam(idler->thread, SCHED_IDLE, &(struct sched_param){0});
}

struct idler *idler_open(const struct placement *placement, const struct cpu_group *group)
{
	if (placement->priority || placement->started.policy != SCHED_OTHER)
		return NULL;
	AUTO(idler_close) struct idler *idler = calloc(1, sizeof(*idler));

	if (!idler)
		return NULL;
	idler->placement = placement;
	idler->group = group;
	idler->bell = eventfd(0, EFD_CLOEXEC);
	idler->done = eventfd(0, EFD_CLOEXEC);
	if (idler->bell < 0 || idler->done < 0 ||
	    start_thread_without_signals(&idler->thread, serve, idler))
		return NULL;
	idler->is_running = true;
	await(idler->done);
	if (pthread_getcpuclockid(idler->thread, &idler->cpu_clock) || !hurry(idler) ||
	    !calm(idler))
		return NULL;
	return take(idler);
}

/* False as soon as it starves. */
static bool gets_done(const struct idler *idler)
{
	uint64_t used = clock_ns(idler->cpu_clock);

	eventfd_write(idler->bell, 1);
	while (poll(&(struct pollfd){idler->done, POLLIN}, 1, PATIENCE_MS) <= 0) {
		uint64_t before = used;

		used = clock_ns(idler->cpu_clock);
		if (used - before < PATIENCE_MS * NS_PER_MS / 2)
			return false;
	}
	await(idler->done);
	return true;
}

void idler_run(struct idler *idler, void (*job)(void *), void *context)
{
	if (!idler || monotonic_ns() < idler->retry_at) {
		job(context);
		return;
	}
	idler->job = job;
	idler->context = context;
	idler->is_offered = true;
	if (gets_done(idler)) {
		idler->respite_ns = 0;
		return;
	}
	idler->respite_ns = MIN(MAX(2 * idler->respite_ns, FIRST_RESPITE_NS), LONGEST_RESPITE_NS);
	idler->retry_at = monotonic_ns() + idler->respite_ns;
	if (atomic_exchange(&idler->is_offered, false)) {
		job(context);
		return;
	}
	hurry(idler);
	await(idler->done);
	calm(idler);
}

void idler_close(struct idler *idler)
{
	if (!idler)
		return;
	if (idler->is_running) {
		hurry(idler);
		idler->quits = true;
		eventfd_write(idler->bell, 1);
		pthread_join(idler->thread, NULL);
	}
	close_at(&idler->bell);
	close_at(&idler->done);
	free(idler);
}
