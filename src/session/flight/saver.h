/*
 * Writes stretches of a window to numbered files, on a thread of its own, so that a slow disk
 * holds up neither the recording nor the watch. It prints a line for each.
 */
#pragma once

#include "base/backlog.h"
#include "session/flight/incident.h"
#include "session/flight/window.h"

struct saver_settings {
	struct window *window;
	const char *output;               /* "trace.ktr" gives "trace-1.ktr" */
	uint64_t keep;                    /* so many files of incidents */
	uint64_t lead_ns;                 /* before an incident */
	uint64_t last_ns;                 /* before a request; 0 for all that is held */
	struct backlog *lines, *messages; /* for standard output and standard error */
};

struct saver_totals {
	uint64_t incidents, kept, failures;
	char worst[4096]; /* the path of its file; "" for none */
};

struct saver;

/* Signals must be blocked by now. */
struct saver *saver_start(const struct saver_settings *settings, struct error *err);
/* These are for any thread, and do not wait. */
void saver_add_incident(struct saver *saver, const struct incident *incident);
void saver_add_request(struct saver *saver);
void saver_set_watermark(struct saver *saver, uint64_t ts);
/* Once the recording has ended: saves what still waits, and frees the saver. */
void saver_finish(struct saver *saver, struct saver_totals *totals);

/*
 * Saves the end of the window under the output's own name, on this thread, and says so. Fails too
 * if it could be saved only elsewhere, or in part.
 */
int save_the_last(const struct saver_settings *settings, const char *view, struct error *err);
