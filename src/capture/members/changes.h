/* Births, renames and moves between cgroups, of all tasks, from an instance that is never saved. */
#pragma once

#include "capture/members/cgroups.h"
#include "capture/ring/lane.h"
#include "capture/setup/instance.h"
#include "event/catalog.h"

enum change_kind {
	CHANGE_BIRTH,
	CHANGE_RENAME,
	CHANGE_MOVE,
	CHANGE_LOSS,
};

struct change {
	uint64_t ts, order;
	enum change_kind kind;
	uint32_t task, parent;
	bool is_thread, is_born_elsewhere; /* than in its parent's cgroup */
	char *text;                        /* a name, or a cgroup */
};

/* Start one with `hierarchy`, and a `bell` of -1. */
struct changes {
	const struct hierarchy *hierarchy;
	int bell; /* readable while there are more */
	struct instance instance;
	struct catalog catalog;
	const struct format *formats[CHANGE_LOSS];
	ARRAY(struct lane) lanes;
	struct batch batch;
	ARRAY(struct change) read; /* in order of time */
	uint64_t count;
};

bool changes_can_watch_moves(const struct tracedir *top);
int changes_open(struct changes *changes, struct journal *journal, const char *clock,
		 bool wants_renames, struct error *err);
/* Adds to `read`. What is newer than `until` may still lack what led to it. */
int changes_read(struct changes *changes, uint64_t until, struct error *err);
/* Drops the first so many. */
void changes_drop(struct changes *changes, size_t count);
void changes_close(struct changes *changes);
