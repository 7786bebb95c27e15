/* The thread that empties the rings into a decoder, and that into the sink. */
#pragma once

#include <pthread.h>

#include "capture/perf/drain.h"
#include "capture/perf/gaps.h"

/* Start one with `decoder`, `gaps` and `sink`. */
struct perf_reader {
	struct decoder *decoder;
	struct gaps *gaps;
	struct sink *sink;
	struct drain drain;
	struct sleep sleep;
	uint64_t made_up_at; /* for lost switches */
	size_t unsettled;    /* records */
	int wait_ms;         /* before the thread's next round, which alone uses this */

	pthread_t thread;
	bool is_running;
	int stop_fd;
	pthread_mutex_t turn; /* taken first, so that a busy thread cannot shut the other out */
	pthread_mutex_t lock; /* over the decoder, the gaps, and the rest of this */
	bool has_failed;
	struct error failure;
};

int perf_reader_start(struct perf_reader *perf_reader, struct error *err);
/* Ends the thread, if there is one. */
void perf_reader_stop(struct perf_reader *perf_reader);
void perf_reader_free(struct perf_reader *perf_reader);

void perf_reader_lock(struct perf_reader *perf_reader);
void perf_reader_unlock(struct perf_reader *perf_reader);
/* With the lock held, once the recording is over: looks at those asleep since before it. */
int perf_reader_finish(struct perf_reader *perf_reader, struct error *err);
/* With the lock held: decodes all up to `*now`, which it sets. Fails if the thread did. */
int perf_reader_drain(struct perf_reader *perf_reader, uint64_t *now, struct error *err);
