/* Adds to a recording what it takes to see an event or a span. After recording_settle(). */
#pragma once

#include "session/recording.h"

int imply_event(struct recording_settings *recording, struct bytes pattern, struct error *err);
/* "call:./server:handle" names a probe too, and is changed in place to the SPAN "call:handle". */
int imply_span(struct recording_settings *recording, char *span, struct error *err);
/* For a SPAN, or an EVENT.FIELD. */
int imply_histogram(struct recording_settings *recording, char *subject, struct error *err);
