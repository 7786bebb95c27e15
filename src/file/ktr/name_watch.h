/*
 * Finds the events that tell something new about the names of tasks. Nearly every scheduler event
 * repeats a name that is already known, so a reader that wants only the names can skip it.
 */
#pragma once

#include "file/ktr/renames.h"
#include "file/meta.h"

/* A zeroed one is empty. Names are held as hashes. */
struct name_watch {
	struct catalog catalog; /* the formats that name tasks */
	struct map sightings;
	struct renames found;
	uint64_t unjudged;  /* records since the sightings were last judged */
	uint64_t judged_at; /* the watermark then */
	bool is_open;       /* the first metadata has come */
	bool has_given_up;  /* out of memory, or it would not stay flat */
};

/* One task under one name. */
struct sighting {
	uint32_t pid;
	uint32_t record; /* the first one's place in its block */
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
/* Leaves in `found` only the block's news, in the order of their records. */
void name_watch_take_block(struct name_watch *watch, const struct batch *block,
			   struct sightings *found);
/* Lets it forget names that have gone out of use. */
void name_watch_take_watermark(struct name_watch *watch, uint64_t ts);
/* The body of a renames block. False if there is none to write. */
bool name_watch_encode(struct name_watch *watch, struct buffer *out);
void name_watch_free(struct name_watch *watch);
