/* The keys of --by. */
#pragma once

#include "model/model.h"

#define MOST_GROUP_KEYS (MOST_LABEL_FIELDS + 6)

enum grouping {
	BY_NOTHING,
	BY_PID,
	BY_TGID,
	BY_COMM,
	BY_CPU,
	BY_LABEL, /* a field, or an object alone */
	BY_OBJECT,
	BY_CGROUP,
	BY_SEVERAL, /* the whole, if it has more than one key, or the cgroup */
};

/* A zeroed one is none. */
struct group_keys {
	struct group_key {
		enum grouping by;
		size_t field; /* its place among a label's */
	} items[MOST_GROUP_KEYS];
	size_t count;
	unsigned kinds; /* a bit for each */
	enum grouping whole;
};

/* Of one key, which may be NULL. */
enum grouping grouping_named(const char *by);
/* Of a comma list, which may be NULL. A failure is a usage error. */
int group_keys_parse(struct group_keys *keys, struct label_keys *labels, const char *list,
		     struct error *err);
/* Fails unless the trace has what the keys need. */
int group_keys_check(const struct label_keys *labels, const struct meta *meta, struct error *err);

static inline bool keys_have(const struct group_keys *keys, enum grouping by)
{
	return keys->kinds & 1U << by;
}
