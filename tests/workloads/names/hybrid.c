/*
 * Preloaded, this makes two CPUs look like two kinds of core, whose instructions are page faults.
 * As in the kernel, an event that names no PMU and no CPU counts on the first kind.
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/syscall.h>

#define SECOND_PMU 10

long syscall(long number, long a, long b, long cpu, long d, long e, long f);

long syscall(long number, long a, long b, long cpu, long d, long e, long f)
{
	long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");

	if (number != SYS_perf_event_open ||
	    ((struct perf_event_attr *)a)->type != PERF_TYPE_HARDWARE)
		return real(number, a, b, cpu, d, e, f);
	struct perf_event_attr attr = *(struct perf_event_attr *)a;
	unsigned pmu = attr.config >> 32;

	if (pmu && getenv("OLD_KERNEL")) {
		errno = ENOENT;
		return -1;
	}
	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_PAGE_FAULTS;
	return real(number, &attr, b, (int)cpu < 0 ? pmu == SECOND_PMU : cpu, d, e, f);
}
