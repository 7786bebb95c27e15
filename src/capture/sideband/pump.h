/* The thread that empties the rings into a translator, and that into the sink. */
#pragma once

#include <pthread.h>

#include "capture/sideband/drain.h"
#include "capture/sideband/gaps.h"

/* Start one with `translator`, `gaps` and `sink`. */
struct pump {
	struct translator *translator;
	struct gaps *gaps;
	struct sink *sink;
	struct drain drain;

	pthread_t thread;
	bool is_running;
	int stop_fd;
	pthread_mutex_t turn; /* taken first, so that a busy thread cannot shut the other out */
	pthread_mutex_t lock; /* over the translator, the gaps, and the rest of this */
	bool has_failed;
	struct error failure;
};

int pump_start(struct pump *pump, struct error *err);
/* Ends the thread, if there is one. */
void pump_stop(struct pump *pump);
void pump_free(struct pump *pump);

void pump_lock(struct pump *pump);
void pump_unlock(struct pump *pump);
/* With the lock held: translates all up to `*now`, which it sets. Fails if the thread did. */
int pump_drain(struct pump *pump, uint64_t *now, struct error *err);
