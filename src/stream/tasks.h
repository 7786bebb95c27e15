/* Who each pid is at each moment: names, processes and the reuse of pids, learnt from events. */
#pragma once

#include "file/source.h"
#include "stream/item.h"

/* One thread, from its birth to its end. Each CPU has an idle task of its own, all with pid 0. */
struct task {
	int32_t pid;
	int32_t tgid;     /* 0 if unknown */
	const char *comm; /* the latest name so far; interned, never NULL */
	uint32_t comm_size;
	uint32_t number;     /* counts from 0 in order of appearance, for arrays of tasks */
	struct task *parent; /* NULL unless the trace saw it born */
	bool is_named;
	bool has_run; /* since its birth: a further birth is then another task's */
};

#define UNKNOWN_COMM "<...>"

/* Start one as {.source = source}. */
struct tasks {
	struct source *source;
	ARRAY(struct task *) all;
	struct map by_pid;
	ARRAY(struct naming *) namings; /* by event id */
	struct intern names;
	struct map later_names; /* from a look through the whole file */
	bool looked_ahead;
};

/* The task that has this pid now, made if it is new. NULL when out of memory. */
struct task *tasks_get(struct tasks *tasks, int32_t pid, uint32_t cpu);
/* Learns from an event, and sets its `task`. False when out of memory. */
bool tasks_note(struct tasks *tasks, struct item *item);
/* Which events of this kind it must see; 0 for none. */
enum want tasks_want(const struct format *format);
void tasks_free(struct tasks *tasks);
