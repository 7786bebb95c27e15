/* Tracks in Perfetto's own format. It is streamed. */
#pragma once

#include "base/arena.h"
#include "render/outlet.h"
#include "result/tracks.h"

/* The lists of what packets refer to by number. */
enum interned {
	INTERNED_CATEGORY,
	INTERNED_NAME,
	INTERNED_DETAIL,
	INTERNED_FUNCTION,
	INTERNED_PATH,
	INTERNED_BUILD_ID,
	INTERNED_PLACE,
	INTERNED_MAPPING,
	INTERNED_FRAME,
	INTERNED_STACK,
	INTERNED_KINDS,
};

struct perfetto {
	struct track_sink sink;
	struct outlet *outlet;
	struct arena *arena;
	struct buffer packets; /* until there are enough to compress */
	struct map interned[INTERNED_KINDS];
	struct map threads, by_tid, processes; /* by task, tid and pid */
	struct map lines;                      /* by track */
	struct map cpus, sampled;              /* by CPU */
	uint64_t last_uuid;
	bool has_new_states; /* the file names a kernel that numbers them as since Linux 4.14 */
	uint64_t rows;       /* slices, instants, values, switches and wakeups so far */
};

/* Each may be NULL. */
struct perfetto_heading {
	const char *kernel, *arch;
	const char *sampled; /* what samples count */
};

/* Writes the start of the file. `arena` must be that of the analysis which feeds the sink. */
void perfetto_init(struct perfetto *perfetto, struct outlet *outlet, struct arena *arena,
		   const struct perfetto_heading *heading);
/* Before the arena is freed. */
void perfetto_free(struct perfetto *perfetto);
