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

static bool peek(struct ring *ring, uint64_t until, struct pending *next)
{
	next->ring = ring;
	next->record = ring_peek(ring);
	next->ts = perf_record_time(next->record);
	return next->record.size && next->ts <= until;
}

static void sift_down(struct pending *heap, size_t count, size_t at)
{
	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count && heap[child + 1].ts < heap[child].ts;
		if (heap[at].ts <= heap[child].ts)
			return;
		struct pending parent = heap[at];

		heap[at] = heap[child];
		heap[child] = parent;
	}
}

static int pass_on(struct pump *pump, const struct pending *next, struct error *err)
{
	struct translator *translator = pump->translator;
	uint32_t type = perf_record_type(next->record);
	uint64_t age = type == PERF_RECORD_MMAP2 ? taps_now(&translator->taps) - next->ts : 0;

	if (type == PERF_RECORD_LOST)
		next->ring->lost += perf_record_lost(next->record);
	if (!translate(translator, next->ring, next->record, age))
		return fail_memory(err);
	ring_consume(next->ring, next->record);
	return outbox_send_full(&translator->outbox, next->ring->cpu, pump->sink, err);
}

/*
 * The time is read before the rings. So when a stack is old enough to be taken, the mappings that
 * it ran in, which were complete before it, are in sight too, on whatever CPU they were made.
 */
int pump_drain(struct pump *pump, uint64_t *now, struct error *err)
{
	struct taps *taps = &pump->translator->taps;
	struct pending *heap = pump->heap.items;
	size_t count = 0;

	if (pump->has_failed) {
		*err = pump->failure;
		return -1;
	}
	*now = taps_now(taps);
	array_each (ring, &taps->rings) {
		ring_refresh(ring);
		count += peek(ring, *now, &heap[count]);
	}
	for (size_t at = count / 2; at--;)
		sift_down(heap, count, at);
	while (count) {
		if (pass_on(pump, heap, err))
			return -1;
		if (!peek(heap->ring, *now, heap))
			*heap = heap[--count];
		sift_down(heap, count, 0);
	}
	return 0;
}

static void *run(void *argument)
{
	struct pump *pump = argument;
	const struct taps *taps = &pump->translator->taps;
	size_t count = taps->rings.count;
	AUTO(free) struct pollfd *waits = calloc(count + 1, sizeof(*waits));
	uint64_t now;

	for (size_t i = 0; waits && i <= count; i++)
		waits[i] = (struct pollfd){i ? taps->rings.items[i - 1].fd : pump->stop_fd, POLLIN};
	for (bool go_on = true; go_on;) {
		if (waits)
			poll(waits, count + 1, LONGEST_WAIT_MS);
		pump_lock(pump);
		pump->has_failed = waits ? pump_drain(pump, &now, &pump->failure)
					 : fail_memory(&pump->failure);
		go_on = waits && !pump->has_failed && !waits[0].revents;
		pump_unlock(pump);
	}
	return NULL;
}

int pump_start(struct pump *pump, struct error *err)
{
	if (!array_reserve(&pump->heap, pump->translator->taps.rings.count))
		return fail_memory(err);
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
	array_free(&pump->heap);
}
