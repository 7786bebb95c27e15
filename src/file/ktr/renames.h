/*
 * When events tell something new about the names of tasks. Nearly every scheduler event repeats a
 * name that is already known, so a reader that wants only the names can skip all other times.
 */
#pragma once

#include "base/cursor.h"
#include "file/meta.h"

/* For a writer. A zeroed one is empty. Names are held as hashes. */
struct name_watch {
	struct catalog catalog;         /* the formats that name tasks */
	ARRAY(struct naming *) namings; /* by event id */
	struct map notes, sightings;
	uint64_t blocks;
	bool is_open;      /* the first metadata has come */
	bool has_given_up; /* out of memory, or too many names to keep it flat */
};

/* One task under one name. */
struct sighting {
	uint32_t pid;
	uint64_t name;
	uint64_t first, last;
};

/* What one block says, gathered without the writer's lock. A zeroed one is empty. */
struct sightings {
	ARRAY(struct sighting) list;
	bool failed;
};

void name_watch_take_meta(struct name_watch *watch, const struct meta *news);
/* Only reads `watch`, and only what the first metadata put there. */
void name_watch_scan(const struct name_watch *watch, const struct batch *block,
		     struct sightings *found);
void name_watch_take_block(struct name_watch *watch, const struct sightings *found);
/* The body of a renames block. False if there is none to write. */
bool name_watch_encode(const struct name_watch *watch, struct buffer *out);
void name_watch_free(struct name_watch *watch);

struct rename_period {
	uint64_t first, last;
};

/* For a reader. A zeroed one knows nothing, so that every time counts. */
struct renames {
	uint64_t blocks;                     /* how many data blocks it speaks for */
	ARRAY(struct rename_period) periods; /* rising, and apart */
};

/* False if it is malformed, or memory runs out. */
bool renames_decode(struct renames *renames, struct bytes encoded);
/* Whether a period holds this time. Sets `same` to that period, or to the gap between two. */
bool renames_at(const struct renames *renames, uint64_t ts, struct rename_period *same);
