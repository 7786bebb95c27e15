#include "capture/setup/buffer_size.h"

#include <inttypes.h>

#include "base/io.h"

#define MIB (1ULL << 20)
#define LARGEST_PERF_RING (512 * MIB)

static uint64_t usual_share(uint64_t free_memory, uint64_t lanes)
{
	return MIN(free_memory / 32, 512 * MIB) / lanes;
}

/* 16 MiB hold about a tenth of a second of the densest stream that one CPU can make. */
uint64_t default_buffer_size(uint64_t free_memory, uint64_t lanes)
{
	return MIN(MAX(usual_share(free_memory, lanes), MIB / 4), 16 * MIB) & ~0xffffULL;
}

uint64_t available_memory(void)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	const char *line = read_file("/proc/meminfo", &text)
				   ? NULL
				   : strstr(buffer_text(&text), "MemAvailable:");

	if (line)
		return strtoull(line + strlen("MemAvailable:"), NULL, 10) * 1024;
	return (uint64_t)sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE);
}

int choose_buffer_size(const struct plan *plan, unsigned buffers, uint64_t *size, struct error *err)
{
	uint64_t lanes = MAX(sysconf(_SC_NPROCESSORS_ONLN), 1) * MAX(buffers, 1);
	uint64_t memory = available_memory();

	*size = plan->buffer_bytes ? plan->buffer_bytes : default_buffer_size(memory, lanes);
	/* The kernel would try, and drive the machine out of memory before it gave up. */
	if (*size > memory / 4 * 3 / lanes)
		return fail(err,
			    "%" PRIu64 " buffers of %s do not fit in the %s of free memory\n"
			    "-b is the size for each CPU, and a bare number counts KiB.",
			    lanes, show_size(*size).text, show_size(memory).text);
	return 0;
}

/* For root, the kernel puts no limit on rings, and kills processes to make room for them. */
size_t perf_ring_size(uint64_t asked, uint64_t usual, uint64_t free_memory, uint64_t cpus)
{
	uint64_t limit = asked ? MIN(asked, free_memory / 2 / cpus)
			       : MIN(usual, usual_share(free_memory, cpus));
	size_t size = SMALLEST_PERF_RING;

	while (size * 2 <= MIN(limit, LARGEST_PERF_RING))
		size *= 2;
	return size;
}
