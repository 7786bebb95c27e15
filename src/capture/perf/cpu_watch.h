/* Tells when a CPU comes online. One that goes offline loses the perf events that are bound to it.
 */
#pragma once

#include "base/error.h"
#include "base/units.h"
#include "capture/uevents.h"

struct watched_cpu {
	bool is_online;
	uint64_t incarnation; /* differs each time that it has come online */
	uint64_t missed_from; /* on the caller's clock; 0 unless the caller has yet to serve it */
};

/* A zeroed one is ready. */
struct cpu_watch {
	ARRAY(struct watched_cpu) cpus;
	struct uevents uevents;
	struct ids online;
	size_t configured; /* how many could be */
	bool is_stale;
	uint64_t suspended_ms;
	uint64_t polled_at;
};

/* Sets `missed_from` of each CPU that has come since the last poll. The first finds none. */
int cpu_watch_poll(struct cpu_watch *watch, uint64_t now, struct error *err);
void cpu_watch_free(struct cpu_watch *watch);
