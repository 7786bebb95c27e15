/* Which thing of one run is which of another, by what stays the same between runs. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

enum side {
	OLD,
	NEW,
	SIDES,
};

struct candidate {
	enum side side;
	uint32_t group; /* only those of one group can be one thing */
	const char *name;
	/* What tells namesakes apart, the most lasting first: object, file, line, address. */
	const char *const *qualifiers;
	void *subject; /* the caller's */
	uint32_t
		pairing; /* the result: equal for those that are one thing, and below their count */
};

/*
 * Those of one side that are equal in everything are one thing. Qualifiers may change from run to
 * run, so they count only as far as they are needed. Reorders the candidates.
 */
void match_candidates(struct arena *arena, struct candidate *candidates, size_t count,
		      size_t qualifier_count);
/* Appends the text with "[address]" for each address that is not an offset in something. */
void add_without_addresses(struct buffer *out, const char *text);
