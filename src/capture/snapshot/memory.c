/* A process's resident size. */
#include "capture/perf/proc.h"
#include "capture/snapshot/snapshot.h"

static const struct snapshot_event events[] = {
	{"resident",
	 {{"anonymous", SNAPSHOT_U64}, {"file", SNAPSHOT_U64}, {"shared", SNAPSHOT_U64}}},
	{0},
};

static uint64_t bytes_at(const char *status, const char *key)
{
	const char *line = strstr(status, key);

	return line ? strtoull(line + strlen(key), NULL, 10) * 1024 : 0;
}

static void read_resident(struct snapshot *snapshot, pid_t process)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	const char *status = proc_read(process, "status", &text) ? buffer_text(&text) : "";

	if (strstr(status, "\nRssAnon:"))
		snapshot_add(snapshot, &events[0], process,
			     (struct snapshot_value[]){{bytes_at(status, "\nRssAnon:")},
						       {bytes_at(status, "\nRssFile:")},
						       {bytes_at(status, "\nRssShmem:")}});
}

static void read_memory(struct snapshot *snapshot, const struct ids *processes)
{
	array_each (process, processes)
		if (!snapshot_is_held(snapshot, (pid_t)*process))
			read_resident(snapshot, (pid_t)*process);
}

/* It is repeated, since a pid filter hides what the kernel reclaims from a process that sleeps. */
const struct snapshot_subject memory_subject = {events, RESTATE_AFTER_NS, read_memory};
