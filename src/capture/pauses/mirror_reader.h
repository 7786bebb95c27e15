/* Reads the mirrors of mirrors.h, for the moments at which triggers were hit. */
#pragma once

#include "capture/ring/lane.h"
#include "file/meta.h"

struct trigger_state {
	bool turns_on;
	uint64_t firings_left;
};

struct trigger_hit {
	uint64_t ts;
	uint32_t buffer;
	struct trigger_state *trigger; /* NULL where the mirror lost events */
	uint64_t lost_until;           /* and then up to when */
};

/* A zeroed one has no mirrors. */
struct mirror_reader {
	ARRAY(struct tracedir *) dirs;
	ARRAY(struct lane) lanes;         /* their `buffer` is the original's */
	struct map triggers;              /* map_pair(buffer, event id) to struct trigger_state */
	struct trigger_state switches[2]; /* for the notes of switch_notes.h */
	uint64_t start;                   /* earlier hits are of the time before a `ktr save` */
	struct batch batch;
	ARRAY(struct trigger_hit) hits; /* in order; the caller takes them from the front */
};

/* Adds the mirror of the instance that is buffer `index` of `meta`, if it has one. */
int mirror_reader_add(struct mirror_reader *reader, const struct tracedir *top,
		      const struct tracedir *original, uint32_t index, const struct meta *meta,
		      struct error *err);
/* Adds to `hits`, at least all that are older than `until`. */
int mirror_reader_read(struct mirror_reader *reader, uint64_t until, struct error *err);
/* States the triggers again, with the counts that they have left. False when out of memory. */
bool mirror_reader_note_triggers(const struct mirror_reader *reader, struct meta *meta);
void mirror_reader_close(struct mirror_reader *reader);
