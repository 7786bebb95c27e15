/* A cheap way to ask often whether a device, a CPU or a module may have come or gone. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A zeroed one is ready. */
struct uevents {
	bool is_open;
	int fd;
	uint64_t count;
};

/* Since the last call; true at the first. Where the kernel does not tell, true once a second. */
bool uevents_happened(struct uevents *uevents);
void uevents_close(struct uevents *uevents);

/* A descriptor that becomes readable with each of them, for a thread that sleeps; or -1. */
int uevents_subscribe(void);
/* Takes those that wait. Whether the heading of one has `text`, or may have had. */
bool uevents_mention(int subscription, const char *text);
