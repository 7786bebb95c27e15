/*
 * Who the pids in a table are. /proc tells of the living, and two more tables of those that have
 * died meanwhile. These fail through the arena.
 */
#pragma once

#include "hist/design.h"

struct hist_tasks {
	struct arena *arena;
	const struct design *design;
	struct map *known;
	bool has_overflowed, has_met_reuse;
};

/* Adds the tables. Returns a map for tasks_read(). */
const struct map *tasks_watch(struct design *design);
/* After the table whose pids are to be looked up has been read. */
struct hist_tasks tasks_read(struct arena *arena, const struct design *design,
			     const struct map *first_threads);
/* The last that it had. NULL if that is unknown, or if its pid has been used again. */
const char *tasks_name(struct hist_tasks *tasks, uint32_t pid);
/* A pid that has been used in several processes stands for itself. */
uint32_t tasks_process(struct hist_tasks *tasks, uint32_t pid);
/* Whether it is, or was, in the pid filter. */
bool tasks_is_chosen(struct hist_tasks *tasks, uint32_t pid);
