/*
 * Writes a stretch of a window to a file. If that fails, the stretch goes to a spare folder, and
 * failing that, its newest part goes wherever there is room for some.
 */
#pragma once

#include <sys/stat.h>

#include "base/backlog.h"
#include "session/flight/incident.h"
#include "session/flight/window.h"

struct store_order {
	struct window *window;
	uint64_t from, to;
	const struct incident *incident; /* or NULL, and then the file is announced */
	const char *output;
	struct backlog *messages;
	uint64_t asked_ns;     /* the length that the user is told of, if memory holds less */
	const char *view;      /* to suggest, or NULL */
	uint64_t *last_number; /* if set, `output` only gives the pattern of numbered names */
};

struct stored {
	char *path; /* for the caller to free; NULL if nothing was saved */
	struct stat file;
	uint64_t from;
};

/* Fails unless all went where it should. `stored` is filled in either way. */
int store(const struct store_order *order, struct stored *stored, struct error *err);
