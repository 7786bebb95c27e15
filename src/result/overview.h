/*
 * All the tracks of a trace of any length, in bounded size. A lane keeps each of its slices until
 * there are too many; then neighbours within its grain become one. Longer slices stay exact.
 */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "base/intern.h"
#include "result/tracks.h"

#define OVERVIEW_SEGMENTS 200000
#define OVERVIEW_TRACKS 10000 /* of threads that have ended; the heaviest stay */

/* What else is known of one row. It has no padding. */
struct remarks {
	const char *place, *waker;
	const struct track_stack *stack, *waker_stack;
	const char *details[2]; /* "name: value" */
	intptr_t other_pid;
};

/* One row, or several in a row. */
struct segment {
	uint64_t start, end;
	uint64_t count;
	union {
		struct {
			uint64_t running_ns, runnable_ns;
			const char *name;     /* of several, one that stands out */
			uint64_t name_weight; /* and by how much */
			struct remarks remarks;
		};
		struct {
			double low, high, last;
		};
	};
};

/* One level of a track: its segments are in order, and do not overlap. */
struct overview_lane {
	ARRAY(struct segment) segments;
	uint64_t grain;
};

struct overview_track {
	const struct track *track;
	ARRAY(struct overview_lane) lanes;
	uint64_t weight; /* how much happened on it, in ns */
};

struct overview {
	struct track_sink sink;
	ARRAY(struct overview_track) tracks; /* by number */
	struct track_list list;              /* without its tracks */
	size_t segments, lane_limit, cpu_lanes;
	size_t dropped;   /* tracks */
	size_t sifted_at; /* how many there were when some were last dropped */
	/* Details are dear, so each kind of track has all of them or, beyond a budget, none. */
	struct intern details;
	size_t detail_bytes[TRACK_KINDS], detailed_rows;
	struct buffer text;
	bool failed; /* out of memory */
};

struct ranked_track {
	struct overview_track *summed;
	uint64_t weight; /* of a thread's track: the largest among that thread's */
};

struct ranked_tracks {
	struct ranked_track *items;
	size_t count, capacity;
};

/* Those that have lanes, in the order in which they are shown. False when out of memory. */
bool overview_rank(const struct overview *overview, struct ranked_tracks *ranked);
bool overview_has_details(const struct overview *overview, enum track_kind kind);
void overview_init(struct overview *overview);
void overview_free(struct overview *overview);
