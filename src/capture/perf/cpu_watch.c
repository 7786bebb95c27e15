#include "capture/perf/cpu_watch.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "base/io.h"
#include "base/util.h"
#include "capture/host.h"

/* The kernel makes this folder anew each time. Asking the CPU's events would interrupt it. */
static uint64_t incarnation_of(uint32_t cpu)
{
	struct stat status;
	char path[64];

	snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%u/topology", cpu);
	return stat(path, &status) ? 0 : status.st_ino;
}

/* A suspend takes CPUs offline without a uevent. */
static bool has_been_suspended(struct cpu_watch *watch)
{
	uint64_t awake = monotonic_ns(), before = watch->suspended_ms;

	watch->suspended_ms = (clock_ns(CLOCK_BOOTTIME) - awake) / NS_PER_MS;
	return watch->suspended_ms != before;
}

static bool are_equal(const struct ids *a, const struct ids *b)
{
	return a->count == b->count &&
	       (!a->count || !memcmp(a->items, b->items, a->count * sizeof(*a->items)));
}

/* Takes over `online`. */
static bool examine(struct cpu_watch *watch, struct ids *online)
{
	ids_free(&watch->online);
	watch->online = *online;
	*online = (struct ids){0};
	watch->configured = MAX(sysconf(_SC_NPROCESSORS_CONF), 0);
	watch->is_stale = false;
	array_each (id, &watch->online)
		if (!array_at(&watch->cpus, *id))
			return false;
	array_each (cpu, &watch->cpus) {
		uint32_t id = cpu - watch->cpus.items;
		bool is_online = ids_contain(&watch->online, id);
		uint64_t incarnation = is_online ? incarnation_of(id) : 0;

		if (is_online && !cpu->missed_from &&
		    (!cpu->is_online || (incarnation && incarnation != cpu->incarnation)))
			cpu->missed_from = watch->polled_at;
		cpu->is_online = is_online;
		cpu->incarnation = incarnation;
	}
	return true;
}

/* A CPU runs tasks before its uevent is sent, so while any is offline, the list is always read. */
int cpu_watch_poll(struct cpu_watch *watch, uint64_t now, struct error *err)
{
	CLEANUP(ids_free) struct ids online = {0};

	watch->is_stale |= uevents_happened(&watch->uevents);
	watch->is_stale |= has_been_suspended(watch);
	if (watch->is_stale || watch->online.count < watch->configured) {
		/* A passing lack of files must not end a recording: the next poll makes up. */
		if (read_online_cpus(&online, err))
			return watch->polled_at ? 0 : -1;
		if ((watch->is_stale || !are_equal(&online, &watch->online)) &&
		    !examine(watch, &online))
			return fail_memory(err);
	}
	watch->polled_at = now;
	return 0;
}

void cpu_watch_free(struct cpu_watch *watch)
{
	array_free(&watch->cpus);
	uevents_close(&watch->uevents);
	ids_free(&watch->online);
}
