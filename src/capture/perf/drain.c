#include "capture/perf/drain.h"

#include "base/sift.h"
#include "capture/perf/perf_record.h"

static bool peek(struct ring *ring, uint64_t until, struct pending *next)
{
	next->ring = ring;
	next->record = ring_peek(ring);
	next->ts = perf_record_time(next->record);
	return next->record.size && next->ts <= until;
}

static bool is_earlier(const struct pending *a, const struct pending *b)
{
	return a->ts < b->ts;
}

static int settle(struct drain *drain, struct taps *taps, struct error *err)
{
	if (drain->settle && drain->settle(drain->context, err))
		return -1;
	array_each (ring, &taps->rings)
		ring_release(ring);
	return 0;
}

int drain_until(struct drain *drain, struct taps *taps, uint64_t now, struct error *err)
{
	if (!array_reserve(&drain->heap, taps->rings.count))
		return fail_memory(err);
	struct pending *heap = drain->heap.items;

	drain->heap.count = 0;
	array_each (ring, &taps->rings) {
		ring_refresh(ring);
		drain->heap.count += peek(ring, now, &heap[drain->heap.count]);
	}
	for (size_t at = drain->heap.count / 2; at--;)
		sift_down(&drain->heap, at, is_earlier);
	while (drain->heap.count) {
		if (perf_record_type(heap->record) == PERF_RECORD_LOST)
			heap->ring->lost += perf_record_lost(heap->record);
		int status = drain->receive(drain->context, heap, err);

		ring_skip(heap->ring, heap->record);
		if (status < 0 || (status && settle(drain, taps, err)))
			return -1;
		if (!peek(heap->ring, now, heap))
			*heap = heap[--drain->heap.count];
		sift_down(&drain->heap, 0, is_earlier);
	}
	return settle(drain, taps, err);
}

void drain_free(struct drain *drain)
{
	array_free(&drain->heap);
}
