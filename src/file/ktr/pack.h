/*
 * The grouped codec of data blocks. Records are sorted into groups of one kind and size. A first
 * frame holds the groups, the order of the records and their times; then each kind has a frame,
 * so that a reader unpacks only the kinds that it wants.
 */
#pragma once

#include "base/cursor.h"
#include "file/ktr/name_watch.h"
#include "file/ktr/summary.h"

#define HOLE_PAYLOAD_SIZE 8 /* a hole is stored as an event whose payload is its count */

struct packer;

struct packer *packer_new(void);
void packer_free(struct packer *packer);
/*
 * Appends the frames to `out`, and the summary's list of kinds to `kinds`. The batch is within
 * the limits of summary.h, and not empty. False when out of memory.
 */
bool pack(struct packer *packer, const struct batch *batch, int level, struct buffer *kinds,
	  struct buffer *out);
/* As census_of_batch(), but as a rule without a pass over it. Follows pack() of the same batch. */
struct lane_census pack_census(const struct packer *packer, const struct batch *batch);
/*
 * Follows pack() of the same batch. Appends a digest, if one is worth its bytes: a copy of the rare
 * events and of the news, for readers that need no more. Sets what the summary says of it.
 */
bool pack_digest(struct packer *packer, const struct batch *batch, const struct sightings *news,
		 struct summary *summary, struct buffer *out);

struct unpacker;

struct unpacker *unpacker_new(void);
void unpacker_free(struct unpacker *unpacker);
/*
 * Fills an empty batch with the holes, and the events that are wanted.
 * False if the frames are malformed or memory runs out.
 */
bool unpack(struct unpacker *unpacker, struct bytes frames, uint64_t start_ts,
	    struct wanted_kinds wanted, struct batch *batch);
