/* One perf ring buffer on one CPU, read in place. */
#pragma once

#include <linux/perf_event.h>
#include <time.h>

#include "base/buffer.h"

/* One of size 0 is shut, and always empty. */
struct ring {
	int fd; /* of an event that only owns the ring, so that no task's exit hangs it up */
	uint32_t cpu;
	struct perf_event_mmap_page *control;
	const char *data;
	size_t size;
	uint64_t head, tail;
	uint64_t lost;           /* by the records that said so */
	uint64_t lost_by_closed; /* by the counters of events that are closed */
	bool is_served;          /* it has had the events that are bound to tasks */
	struct buffer joined;    /* a record that wraps around */
};

/* perf_event_open(), with close-on-exec. */
int perf_open(struct perf_event_attr *attr, pid_t pid, int cpu);

/* `size` is a power of two. Returns -1 with errno set, and nothing left to close. */
int ring_open(struct ring *ring, uint32_t cpu, size_t size, clockid_t clock);
void ring_close(struct ring *ring);

/* Learns of the records that the kernel has finished by now. */
void ring_refresh(struct ring *ring);
/* The oldest record, with its header and aligned to 8 bytes; empty if there is none. */
struct bytes ring_peek(struct ring *ring);
/* Goes past that record, which stays where it is until the next release. */
void ring_skip(struct ring *ring, struct bytes record);
/* Gives the room of all that were skipped back to the kernel. */
void ring_release(struct ring *ring);
/* Both. */
void ring_consume(struct ring *ring, struct bytes record);
