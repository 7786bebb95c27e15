/*
 * Where one trace ends and another begins in the same text: a CPU's time goes back, or its events
 * go on after a second header. A first reading finds these seams. Later ones move each trace's
 * times past those of the one before.
 */
#pragma once

#include "base/array.h"
#include "base/map.h"

struct seam {
	uint64_t place;       /* of the first line after it, counted in the order of reading */
	uint64_t line_number; /* of the event that showed it */
	uint64_t shift;       /* to add to the times after it */
};

struct extent {
	uint64_t first, last;
	bool has_any;
};

/* A zeroed one is ready for the first reading. */
struct seams {
	ARRAY(struct seam) all;
	bool are_known;
	size_t passed;
	uint64_t shift;

	/* For finding them. */
	struct map lanes;
	uint64_t previous_ts;
	uint64_t header;             /* the place of the latest */
	uint64_t suspect;            /* where a seam would lie: there, or where time last dropped */
	struct extent before, since; /* of the current trace, on either side of `suspect` */
	uint64_t end;                /* of the trace before it, once moved */
};

void seams_note_header(struct seams *seams, uint64_t place);
/* For each line with a time. False when out of memory. */
bool seams_note_line(struct seams *seams, uint64_t lane, uint64_t ts, uint64_t place,
		     uint64_t line_number);
/* For a line without a time, which only a header can part from the one before. */
bool seams_note_timeless_line(struct seams *seams, uint64_t lane, uint64_t place,
			      uint64_t line_number);
/* For an event that may end later than its line says. */
void seams_note_time(struct seams *seams, uint64_t ts);
/* Ends a reading, and prepares the next. */
void seams_restart(struct seams *seams);
/* Whether a seam lies before this line. If so, `shift` has changed. */
bool seams_pass(struct seams *seams, uint64_t place);
void seams_free(struct seams *seams);
