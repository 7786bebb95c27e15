/* Paths as a program gave them, made absolute without a look at the file system. */
#pragma once

#include "base/arena.h"

#define UNKNOWN_FILE "[unknown]"

struct path {
	const char *text; /* interned */
	/* So much of it may end in a symbolic link, and then ".." does not lead back along it. */
	size_t doubtful;
};

/* Where `name` leads from `base`. `has_links` unless the walk is known to have followed none. */
struct path path_join(struct arena *arena, struct path base, const char *name, bool has_links);
