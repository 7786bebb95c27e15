#include "capture/overhead/stack_costs.h"

#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/io.h"
#include "capture/overhead/stopwatch.h"
#include "capture/perf/tap_kinds.h"

#define RING_SIZE (256 << 10)
#define SAMPLES 6
#define DEAREST_SAMPLE_NS (250 * NS_PER_US)
#define SAMPLE_PERIOD_NS (100 * NS_PER_US)
#define SAMPLE_PATIENCE_NS (2 * NS_PER_MS)

/* An event of this thread's, with a ring that nobody reads. */
struct trial {
	int fd;
	const volatile struct perf_event_mmap_page *ring;
};

static size_t mapped_size(void)
{
	return RING_SIZE + (size_t)sysconf(_SC_PAGESIZE);
}

static struct trial trial_open(const struct perf_settings *settings, uint64_t counter,
			       uint64_t period, uint32_t usual_copy)
{
	struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
				       .size = sizeof(attr),
				       .config = counter,
				       .sample_period = period,
				       .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
						      PERF_SAMPLE_CALLCHAIN,
				       .disabled = 1};

	if (settings->unwind == UNWIND_DWARF) {
		attr.sample_type |= PERF_SAMPLE_STACK_USER;
		attr.sample_stack_user = settings->stack_size ?: usual_copy;
	}
	int fd = perf_open(&attr, 0, -1);
	void *ring = fd < 0 ? MAP_FAILED : mmap(NULL, mapped_size(), PROT_READ, MAP_SHARED, fd, 0);

	return (struct trial){fd, ring == MAP_FAILED ? NULL : ring};
}

static void trial_close(struct trial *trial)
{
	if (trial->ring)
		munmap((void *)trial->ring, mapped_size());
	close_at(&trial->fd);
}

static void fault(void *page)
{
	madvise(page, 1, MADV_DONTNEED);
	(void)*(volatile char *)page;
}

uint32_t stack_cost(const struct perf_settings *settings)
{
	CLEANUP(trial_close)
	struct trial trial =
		trial_open(settings, PERF_COUNT_SW_PAGE_FAULTS, 1, STACK_COPY_AT_EVENT);
	void *page = trial.ring ? mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
				: MAP_FAILED;

	if (page == MAP_FAILED)
		return 0;
	uint64_t without = time_of(fault, page);

	ioctl(trial.fd, PERF_EVENT_IOC_ENABLE, 0);
	uint64_t with = time_of(fault, page);

	munmap(page, 1);
	return trial.ring->data_head ? time_added(without, with) : 0;
}

/* Watches the clock until a sample comes, and gives the jump that it made. */
static uint64_t time_one_sample(const struct trial *trial)
{
	uint64_t head = trial->ring->data_head;

	ioctl(trial->fd, PERF_EVENT_IOC_REFRESH, 1);
	uint64_t start = monotonic_ns(), before = start, last = start;

	while (trial->ring->data_head == head) {
		if (last > start + SAMPLE_PATIENCE_NS)
			return UINT64_MAX;
		before = last;
		last = monotonic_ns();
	}
	return last == start ? UINT64_MAX : monotonic_ns() - before;
}

uint32_t sample_cost(const struct perf_settings *settings)
{
	CLEANUP(trial_close)
	struct trial trial = trial_open(settings, PERF_COUNT_SW_CPU_CLOCK, SAMPLE_PERIOD_NS,
					STACK_COPY_AT_SAMPLE);
	uint64_t best = UINT64_MAX;

	for (int i = 0; trial.ring && i < SAMPLES; i++) {
		uint64_t taken = time_one_sample(&trial);

		best = MIN(best, taken);
	}
	/* The kernel would throttle samples so dear: the machine was held up in every try. */
	return best > DEAREST_SAMPLE_NS ? 0 : time_added(0, best);
}
