#include "capture/sideband/pump.h"

#include <poll.h>
#include <sys/eventfd.h>

/* A file must be opened soon after it is mapped: its process may exit, and take its mounts along.
 */
#define LONGEST_WAIT_MS 25

void pump_lock(struct pump *pump)
{
	pthread_mutex_lock(&pump->turn);
	pthread_mutex_lock(&pump->lock);
	pthread_mutex_unlock(&pump->turn);
}

void pump_unlock(struct pump *pump)
{
	pthread_mutex_unlock(&pump->lock);
}

static int pass_on(void *context, const struct pending *next, struct error *err)
{
	struct pump *pump = context;
	struct translator *translator = pump->translator;
	uint32_t type = perf_record_type(next->record);
	uint64_t age = type == PERF_RECORD_MMAP2 ? taps_now(&translator->taps) - next->ts : 0;

	if (!translate(translator, next->ring, next->record, age))
		return fail_memory(err);
	return outbox_send_full(&translator->outbox, next->ring->cpu, pump->sink, err);
}

int pump_drain(struct pump *pump, uint64_t *now, struct error *err)
{
	struct taps *taps = &pump->translator->taps;

	if (pump->has_failed) {
		*err = pump->failure;
		return -1;
	}
	*now = pump->translator->objects.now = taps_now(taps);
	return drain_until(&pump->drain, taps, *now, err) ? -1 : gaps_mend(pump->gaps, *now, err);
}

/* A CPU that comes online brings more rings, so they are listed for each wait. */
static void *run(void *argument)
{
	struct pump *pump = argument;
	ARRAY(struct pollfd) waits = {0};
	uint64_t now;

	for (bool go_on = true; go_on;) {
		if (waits.count)
			poll(waits.items, waits.count, LONGEST_WAIT_MS);
		go_on = !waits.count || !waits.items[0].revents;
		pump_lock(pump);
		pump->has_failed = pump_drain(pump, &now, &pump->failure);
		waits.count = 0;

		bool ok = array_add(&waits, (struct pollfd){pump->stop_fd, POLLIN});

		array_each (ring, &pump->translator->taps.rings)
			ok &= array_add(&waits, (struct pollfd){ring->fd, POLLIN});
		if (!ok)
			pump->has_failed = fail_memory(&pump->failure);
		go_on &= !pump->has_failed;
		pump_unlock(pump);
	}
	array_free(&waits);
	return NULL;
}

int pump_start(struct pump *pump, struct error *err)
{
	pump->drain = (struct drain){pass_on, pump};
	pthread_mutex_init(&pump->turn, NULL);
	pthread_mutex_init(&pump->lock, NULL);
	pump->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (pump->stop_fd < 0 || (errno = pthread_create(&pump->thread, NULL, run, pump))) {
		close_at(&pump->stop_fd);
		return fail_errno(err, "cannot start the thread that reads stacks");
	}
	pthread_setname_np(pump->thread, "ktr-stacks");
	pump->is_running = true;
	return 0;
}

void pump_stop(struct pump *pump)
{
	if (!pump->is_running)
		return;
	eventfd_write(pump->stop_fd, 1);
	pthread_join(pump->thread, NULL);
	close(pump->stop_fd);
	pump->is_running = false;
}

void pump_free(struct pump *pump)
{
	pump_stop(pump);
	drain_free(&pump->drain);
}
