#include "capture/perf/ring.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>

/* On 32-bit x86 the kernel's type does not promise the alignment that its counters have. */
static _Atomic uint64_t *shared(void *counter)
{
	return counter;
}

/* Waking the reader early leaves most of the ring for the time that it takes to come. */
#define WAKE_AT_FRACTION 8

int perf_open(struct perf_event_attr *attr, pid_t pid, int cpu)
{
	attr->size = sizeof(*attr);
	return syscall(SYS_perf_event_open, attr, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

int ring_open(struct ring *ring, uint32_t cpu, size_t size, clockid_t clock)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.disabled = 1,
		.exclude_kernel = 1,
		.watermark = 1,
		.wakeup_watermark = size / WAKE_AT_FRACTION,
		.use_clockid = 1,
		.clockid = clock,
	};
	CLEANUP(close_at) int fd = perf_open(&attr, 0, cpu);
	size_t page = getpagesize();

	if (fd < 0)
		return -1;
	char *memory = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return -1;
	*ring = (struct ring){.fd = take_fd(&fd),
			      .cpu = cpu,
			      .control = (struct perf_event_mmap_page *)memory,
			      .data = memory + page,
			      .size = size};
	return 0;
}

void ring_close(struct ring *ring)
{
	if (!ring->size)
		return;
	munmap(ring->control, getpagesize() + ring->size);
	close(ring->fd);
	buffer_free(&ring->joined);
}

void ring_refresh(struct ring *ring)
{
	if (ring->size)
		ring->head = atomic_load_explicit(shared(&ring->control->data_head),
						  memory_order_acquire);
}

struct bytes ring_peek(struct ring *ring)
{
	if (ring->tail == ring->head)
		return (struct bytes){"", 0};
	size_t start = ring->tail & (ring->size - 1), to_end = ring->size - start;
	size_t size = ((const struct perf_event_header *)(ring->data + start))->size;

	if (size <= to_end)
		return (struct bytes){ring->data + start, size};
	ring->joined.size = 0;
	buffer_add(&ring->joined, ring->data + start, to_end);
	buffer_add(&ring->joined, ring->data, size - to_end);
	return ring->joined.failed ? (struct bytes){"", 0} : buffer_bytes(&ring->joined);
}

void ring_skip(struct ring *ring, struct bytes record)
{
	ring->tail += record.size;
}

void ring_release(struct ring *ring)
{
	if (ring->size)
		atomic_store_explicit(shared(&ring->control->data_tail), ring->tail,
				      memory_order_release);
}

void ring_consume(struct ring *ring, struct bytes record)
{
	ring_skip(ring, record);
	ring_release(ring);
}
