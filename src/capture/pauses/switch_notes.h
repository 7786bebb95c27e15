/* `ktr pause` and `ktr resume` note in the metadata when they turned each buffer off and on. */
#pragma once

#include "file/meta.h"

/* Lines of "BUFFER TURNS_ON TIME". */
#define META_PAUSE_SWITCHES "pause_switches"

struct switch_note {
	uint32_t buffer;
	bool turns_on;
	uint64_t ts;
};

/* False when out of memory. */
bool switches_note(struct meta *meta, uint32_t buffer, bool turns_on, uint64_t ts);
/* Takes the first note off the property's text, which may be NULL. False if there is none. */
bool switches_next(const char **text, struct switch_note *note);
/* Whether the buffer's last note turned it off. */
bool switches_leave_off(const struct meta *meta, uint32_t buffer);
