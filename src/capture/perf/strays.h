/*
 * Finds traced tasks that lack perf events. The kernel takes them away at the exec of a set-user-id
 * program, and a task that is born before its parent has them inherits none.
 */
#pragma once

#include "capture/perf/perf_record.h"

/* A process that lost its events. */
struct escape {
	uint32_t process, cpu;
	uint64_t ts;
};

/* A zeroed one is empty. */
struct strays {
	struct map followed; /* the threads that are known to have the events */
	struct map in_exec;  /* the processes whose new program has yet to be mapped */
	bool has_lost_records;
	ARRAY(struct escape) escapes; /* for the caller to take */
};

/* These are false when out of memory. This takes the records of the tasks' rings, in time order. */
bool strays_note(struct strays *strays, const struct ring *ring, struct bytes record);
bool strays_follow(struct strays *strays, uint32_t thread);
/*
 * Adds to `processes` their offspring that is not followed and was born from `tick` on, as /proc
 * counts time; UINT64_MAX for none. Then replaces `threads` by those of all of them that are not
 * followed.
 */
bool strays_list(const struct strays *strays, struct ids *processes, uint64_t tick,
		 struct ids *threads);
void strays_free(struct strays *strays);
