/* A recording that is read while it is made: it runs on a thread, and sends its trace down a pipe.
 */
#pragma once

#include "file/source.h"
#include "session/recording.h"

struct live;

/* After recording_settle(). Both arguments must outlast it. Not for a dry run. */
struct live *live_start(const struct recording_settings *settings, struct recording_use *use,
			struct error *err);
/*
 * Waits for the set-up, and gives the trace, whose horizon moves a few times a second even when no
 * event comes. NULL if the set-up failed; live_finish() then says why.
 */
struct source *live_source(struct live *live);
/*
 * Stops the recording if it still runs, and waits until the kernel is restored. `result` is the
 * reader's: a failure of its own stands, unless the recording failed. Returns the command's status,
 * or -1.
 */
int live_finish(struct live *live, int result, struct error *err);
/* Closes the source too. After live_finish(). */
void live_free(struct live *live);
DEFINE_AUTO(struct live *, live_free)
