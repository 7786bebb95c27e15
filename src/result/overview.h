/*
 * All the tracks of a trace of any length, in bounded size. A lane keeps each of its slices until
 * there are too many; then neighbours within its grain become one. Longer slices stay exact.
 */
#pragma once

#include "base/array.h"
#include "result/tracks.h"

#define OVERVIEW_SEGMENTS 200000
#define OVERVIEW_TRACKS 10000 /* of threads that have ended; the heaviest stay */

/* One row, or several in a row. */
struct segment {
	uint64_t start, end;
	uint64_t count;
	union {
		struct {
			uint64_t running_ns, runnable_ns;
			const char *name;     /* of several, one that stands out */
			uint64_t name_weight; /* and by how much */
			const char *place, *waker;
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
	bool failed;      /* out of memory */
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
void overview_init(struct overview *overview);
void overview_free(struct overview *overview);
