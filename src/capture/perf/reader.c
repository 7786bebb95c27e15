#include "capture/perf/reader.h"

#include <poll.h>
#include <sys/eventfd.h>

/* A file must be opened soon after it is mapped: its process may exit, and take its mounts along.
 */
#define LONGEST_WAIT_MS 25

void perf_reader_lock(struct perf_reader *perf_reader)
{
	pthread_mutex_lock(&perf_reader->turn);
	pthread_mutex_lock(&perf_reader->lock);
	pthread_mutex_unlock(&perf_reader->turn);
}

void perf_reader_unlock(struct perf_reader *perf_reader)
{
	pthread_mutex_unlock(&perf_reader->lock);
}

static int pass_on(void *context, const struct pending *next, struct error *err)
{
	struct perf_reader *perf_reader = context;
	struct decoder *decoder = perf_reader->decoder;
	uint32_t type = perf_record_type(next->record);
	uint64_t age = type == PERF_RECORD_MMAP2 ? taps_now(&decoder->taps) - next->ts : 0;

	if (!translate(decoder, next->ring, next->record, age))
		return fail_memory(err);
	return outbox_send_full(&decoder->outbox, next->ring->cpu, perf_reader->sink, err);
}

int perf_reader_drain(struct perf_reader *perf_reader, uint64_t *now, struct error *err)
{
	struct taps *taps = &perf_reader->decoder->taps;

	if (perf_reader->has_failed) {
		*err = perf_reader->failure;
		return -1;
	}
	*now = perf_reader->decoder->objects.now = taps_now(taps);
	return drain_until(&perf_reader->drain, taps, *now, err)
		       ? -1
		       : gaps_mend(perf_reader->gaps, *now, err);
}

/* A CPU that comes online brings more rings, so they are listed for each wait. */
static void *run(void *argument)
{
	struct perf_reader *perf_reader = argument;
	ARRAY(struct pollfd) waits = {0};
	uint64_t now;

	for (bool go_on = true; go_on;) {
		if (waits.count)
			poll(waits.items, waits.count, LONGEST_WAIT_MS);
		go_on = !waits.count || !waits.items[0].revents;
		perf_reader_lock(perf_reader);
		perf_reader->has_failed =
			perf_reader_drain(perf_reader, &now, &perf_reader->failure);
		waits.count = 0;

		bool ok = array_add(&waits, (struct pollfd){perf_reader->stop_fd, POLLIN});

		array_each (ring, &perf_reader->decoder->taps.rings)
			ok &= array_add(&waits, (struct pollfd){ring->fd, POLLIN});
		if (!ok)
			perf_reader->has_failed = fail_memory(&perf_reader->failure);
		go_on &= !perf_reader->has_failed;
		perf_reader_unlock(perf_reader);
	}
	array_free(&waits);
	return NULL;
}

int perf_reader_start(struct perf_reader *perf_reader, struct error *err)
{
	perf_reader->drain = (struct drain){pass_on, perf_reader};
	pthread_mutex_init(&perf_reader->turn, NULL);
	pthread_mutex_init(&perf_reader->lock, NULL);
	perf_reader->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (perf_reader->stop_fd < 0 ||
	    (errno = pthread_create(&perf_reader->thread, NULL, run, perf_reader))) {
		close_at(&perf_reader->stop_fd);
		return fail_errno(err, "cannot start the thread that reads stacks");
	}
	pthread_setname_np(perf_reader->thread, "ktr-stacks");
	perf_reader->is_running = true;
	return 0;
}

void perf_reader_stop(struct perf_reader *perf_reader)
{
	if (!perf_reader->is_running)
		return;
	eventfd_write(perf_reader->stop_fd, 1);
	pthread_join(perf_reader->thread, NULL);
	close(perf_reader->stop_fd);
	perf_reader->is_running = false;
}

void perf_reader_free(struct perf_reader *perf_reader)
{
	perf_reader_stop(perf_reader);
	drain_free(&perf_reader->drain);
}
