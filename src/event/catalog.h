/* The event formats of one trace. A zeroed catalog is empty; formats keep their addresses. */
#pragma once

#include "event/format.h"

struct catalog {
	ARRAY(struct format *) formats; /* in the order added */
	ARRAY(struct format *) by_id;
};

/* A format whose id is taken is passed over. */
int catalog_add(struct catalog *catalog, const char *system, struct bytes text, struct abi abi,
		struct error *err);
void catalog_free(struct catalog *catalog);

static inline const struct format *catalog_get(const struct catalog *catalog, uint32_t id)
{
	return id < catalog->by_id.count ? catalog->by_id.items[id] : NULL;
}

/* By "system:event", or by the event's name alone. */
const struct format *catalog_find(const struct catalog *catalog, const char *name);

/* One pattern of -e: "all", a system, an event, "system:event" or "system/event", with globs. */
bool event_pattern_matches(const char *pattern, const char *system, const char *event);
