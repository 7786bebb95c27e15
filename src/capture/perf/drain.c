#include "capture/perf/drain.h"

#include "capture/perf/perf_record.h"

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
	size_t count = 0;

	array_each (ring, &taps->rings) {
		ring_refresh(ring);
		count += peek(ring, now, &heap[count]);
	}
	for (size_t at = count / 2; at--;)
		sift_down(heap, count, at);
	while (count) {
		if (perf_record_type(heap->record) == PERF_RECORD_LOST)
			heap->ring->lost += perf_record_lost(heap->record);
		int status = drain->receive(drain->context, heap, err);

		ring_skip(heap->ring, heap->record);
		if (status < 0 || (status && settle(drain, taps, err)))
			return -1;
		if (!peek(heap->ring, now, heap))
			*heap = heap[--count];
		sift_down(heap, count, 0);
	}
	return settle(drain, taps, err);
}

void drain_free(struct drain *drain)
{
	array_free(&drain->heap);
}
