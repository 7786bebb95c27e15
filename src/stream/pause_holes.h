/* Makes each pause of the metadata a hole in every CPU, for the merge to put among the events. */
#pragma once

#include "file/source.h"
#include "stream/item.h"

/* A zeroed one is at the start, and must be updated first. */
struct pause_holes {
	uint64_t due; /* the time of the next item; UINT64_MAX if none is known */
	struct pause pause;
	bool is_open;
	uint64_t done_to;
	uint32_t cpu, cpus;
};

/* After the source may have brought more metadata. */
void pause_holes_update(struct pause_holes *holes, const struct source *source, bool has_ended);
/* Gives the item that is due, but no earlier than `now`. */
void pause_holes_next(struct pause_holes *holes, const struct source *source, bool has_ended,
		      uint64_t now, struct item *item);
