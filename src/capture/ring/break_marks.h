/* Turns the event of capture/setup/breaktrace.h back into the mark that fired it. */
#pragma once

#include "file/meta.h"
#include "tracefs/break_trigger.h"
#include "tracefs/tracedir.h"

/* The event's traceoff triggers count down from this, which shows whether one has fired. */
#define BREAK_COUNT "1000"

#define META_BREAK_EVENT "break_event" /* "synthetic:NAME" */
#define META_BREAK_ID "break_id"       /* its id, if it is recorded in place of the mark */

/* A zeroed one changes nothing. */
struct break_marks {
	uint32_t id, mark_id, text_offset;
};

struct break_marks break_marks_of(const struct meta *meta);
/* Whether `originals`, which stand for a batch as in repeats.h, hold such an event. */
bool break_marks_are_in(const struct break_marks *marks, const struct batch *originals);
/* The marks' bytes go to `storage`, which is empty. False when out of memory. */
bool break_marks_restore(const struct break_marks *marks, struct batch *batch,
			 struct buffer *storage);
/* Whether the event has turned this instance off. */
bool break_has_stopped(const struct tracedir *dir, const char *event);
