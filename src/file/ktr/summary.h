/* What a data block holds, stated uncompressed at its start and again in the index. */
#pragma once

#include "base/cursor.h"
#include "file/source.h"

#define MAX_BLOCK_RECORDS 65535
#define MAX_BLOCK_PAYLOAD (8U << 20)

/* Whether a block has events that are the first to give a task some name. */
enum news {
	NEWS_NONE,
	NEWS_IN_DIGEST,
	NEWS_ANYWHERE,
};

struct summary {
	uint32_t buffer, cpu;
	uint64_t ordinal;  /* among its lane's blocks, so that a missing one shows */
	uint64_t start_ts; /* of the first record, which may be a hole */
	struct lane_census lane;
	struct bytes kinds; /* pairs of varints: a record kind, and how many there are */
	enum news news;
	/* If not 0, a digest follows the block's frames, with every kind that has at most so many.
	 */
	uint32_t rare_count;
};

void summary_encode(const struct summary *summary, struct buffer *out);
/* `kinds` points into `encoded`. False if it is malformed. */
bool summary_decode(struct summary *summary, struct bytes encoded);

/* False when out of memory. */
bool summary_add_to_census(const struct summary *summary, struct census *census);
uint64_t summary_count(const struct summary *summary, uint32_t wanted);

static inline bool summary_has_holes(const struct summary *summary)
{
	return summary_count(summary, RECORD_LOSS) || summary_count(summary, RECORD_DAMAGE);
}

/* The kinds that are wanted for one of these reasons. A zeroed one is all kinds. */
struct wanted_kinds {
	const uint8_t *kinds;
	unsigned reasons;
	const struct renames *renames; /* if set, names are wanted only in its periods */
};

/* A set of `enum want`; empty if the kind is not wanted. */
static inline unsigned reasons_for_kind(struct wanted_kinds wanted, uint32_t kind)
{
	return !wanted.kinds || kind >= RECORD_LOSS ? WANTED_FROM_START
						    : wanted.kinds[kind] & wanted.reasons;
}

/* Whether it has more than `count` records of some kind that is wanted. */
bool summary_has_kinds(const struct summary *summary, struct wanted_kinds wanted, uint32_t count);
/* How many frames come before the digest. */
size_t summary_frames(const struct summary *summary);
